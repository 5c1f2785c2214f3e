import pytest

from alisp_py.diagnostics import rounded


@pytest.mark.parametrize(("number", "text"), [(253.7, "250"), (0.4126, "0.41"), (-12_345, "-12000"), (0, "0")])
def test_a_rounded_figure_has_no_exponent_at_an_everyday_size(number, text):
    assert f"{rounded(number):g}" == text
