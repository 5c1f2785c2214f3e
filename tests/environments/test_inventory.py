import gymnasium
import pytest


def test_an_order_comes_after_the_delay_and_the_reward_adds_up():
    shop = gymnasium.make("alisp_py.environments.worlds:alisp/Inventory-v0", delay=2)
    stock = shop.reset(seed=0)[0]["stock"]
    for order, arrival, on_order in [(300, 0, 300), (0, 0, 300), (0, 300, 0)]:
        observation, reward, *_ = shop.step(order)
        sold, stock = stock + arrival - observation["stock"], observation["stock"]
        assert 0 <= sold < 100
        assert observation["on_order"] == on_order
        assert reward == pytest.approx(sold - 0.05 * stock - (40 if order else 0))
    assert [shop.step(0)[3] for _ in range(97)] == [False] * 96 + [True]
