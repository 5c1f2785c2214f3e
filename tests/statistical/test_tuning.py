import alisp_py


def test_the_shop_finds_its_two_levels():
    training = alisp_py.load("inventory").train(20_000)
    assert training.mean_return > 980  # the midpoints lose 2,800
    assert training.constants["reorder-below"] < training.constants["order-up-to"]
