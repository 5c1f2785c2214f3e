import pytest
from exact.examples import CORRIDOR, FLAT, WAY, BlackBox, chain, corridor, corridor_world, meadow, taxi

import alisp_py
from alisp_py.diagnostics import Source
from alisp_py.syntax.annotations import without_annotations
from alisp_py.syntax.formatter import format_source
from alisp_py.testing import assert_safe

WORLD = "from exact.examples import corridor_world\n\ndef make():\n    return corridor_world()\n"


def squeezed(text):
    return "".join(text.split())


def test_the_taxi_beats_the_papers_count_and_keeps_its_text():
    program = taxi()
    derivation = program.abstract()
    assert derivation.parameters <= 745 < derivation.parameters_before
    assert "(at (pickup))" in derivation.text
    assert derivation.text.count(":completion-depends-on '(x y t)") == 1
    source = Source("derived", derivation.text)
    assert format_source(source) == derivation.text
    assert squeezed(without_annotations(source)) == squeezed(program.task.source.text)
    assert assert_safe(alisp_py.loads(derivation.text)).parameters == derivation.parameters


def test_wrong_annotations_are_replaced_and_their_comments_kept():
    derivation = corridor("; a guess\n :depends-on nil").abstract()
    assert "; a guess" in derivation.text
    assert ":external-depends-on '(place goal)" in derivation.text
    assert_safe(alisp_py.loads(derivation.text, env=corridor_world()))


def test_deriving_twice_changes_nothing():
    text = corridor().abstract().text
    assert alisp_py.loads(text, env=corridor_world()).abstract().text == text


def test_a_layout_of_ones_own_is_only_added_to():
    more = "(defun leave ()\n        (loop while (< 0 (place) 4)\n   do (choice way (action 0)\n (action 1))))"
    program = corridor(more=more)
    assert without_annotations(Source("derived", program.abstract().text)).endswith(more)


@pytest.mark.parametrize(
    "more",
    [
        "(defmacro hop () '(choice way (action 0) (action 1))) (defun leave () (loop while (< 0 (place) 4) do (hop)))",
        "(defmacro act (form) `(action ,(second form))) (defun leave () (choice way (act (action 0)) (action 1)))",
        "(defun leave () (mapc (lambda (k) (choice way (action k) (action (- 1 k)))) '(0 1)))",
        "(defun leave () (when (choose go '(t nil)) (action 0)) (dotimes (i 2) (action 0)))",
        "(defvar side 0) (defun leave () (setq side (choose door '(0 1))) (loop repeat 3 do (action side)))",
        "(defun pick () (choose door '(0 1))) (defun walk (k) (action k)) (defun leave () (call walk (call pick)))",
    ],
)
def test_macros_lambdas_globals_and_nested_calls(more):
    program = corridor(more=more)
    derivation = program.abstract()
    derived = alisp_py.loads(derivation.text, env=corridor_world())
    assert_safe(derived)
    assert derivation.parameters < derivation.parameters_before
    assert derived.solve(abstracted=True).value == pytest.approx(program.solve().value)


def test_paths_follow_the_file_and_included_files_stay_as_they_are(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "world.py").write_text(WORLD)
    (tmp_path / "helpers.py").write_text("def finish():\n    return 2\n")
    (tmp_path / "parts.alisp").write_text(CORRIDOR.replace("WAY", WAY))
    (tmp_path / "main.alisp").write_text(
        '(environment "world.py:make") (include "parts") (import "helpers.py")\n'
        "(defun root () (call leave) (action (finish)))"
    )
    derivation = alisp_py.load(tmp_path / "main.alisp").abstract()
    assert [each.message.split()[0] for each in derivation.diagnostics] == ["`leave`"]
    derivation.save(tmp_path / "out" / "main.alisp")
    assert assert_safe(tmp_path / "out" / "main.alisp").parameters == derivation.parameters
    with pytest.raises(alisp_py.ALispError, match="needs that file"):
        derivation.save(tmp_path / "parts.alisp")


def test_an_unsafe_include_is_reported(tmp_path):
    (tmp_path / "parts.alisp").write_text(CORRIDOR.replace("WAY", f"({WAY} :depends-on nil)"))
    with pytest.raises(alisp_py.ALispError, match=r"parts\.alisp:4"):
        alisp_py.loads('(include "parts")', folder=tmp_path, env=corridor_world()).abstract()


@pytest.mark.parametrize(("pit", "pseudo"), [(None, "-1"), ((1, 1), "(if (and (= (x) to-x) (= (y) to-y)) 1 0)")])
def test_a_subroutine_that_earns_nothing_is_told_to_arrive(pit, pseudo):
    """With a cost for each step, it would rather fall into the pit."""
    program = meadow(pit=pit)
    derivation = program.abstract()
    assert f":pseudo-reward {pseudo}" in derivation.text
    assert ":completion-depends-on '(x y to-x to-y)" in derivation.text
    assert format_source(Source("derived", derivation.text)) == derivation.text
    derived = alisp_py.loads(derivation.text, env=program.environment)
    assert derived.solve(abstracted=True).value == pytest.approx(program.solve().value)
    assert derived.abstract().text == derivation.text


def test_values_that_are_equal_by_coincidence_are_kept_apart():
    """From either start the second step earns 1 at best, but a mistake there costs more from one."""
    world = chain(
        [[(1, 2, 0)]] * 2, [[(1, 3, 0)]] * 2, [[(1, None, 1)], [(1, None, 0)]], [[(1, None, -5)], [(1, None, 1)]]
    )
    world.start_count = 2
    text = "(deffeature s (first (obs))) (defun root () (action 0) (action (choose c '(0 1))))"
    assert_safe(alisp_py.loads(text.replace("(action 0)", "((action 0) :completion-depends-on nil)"), env=world))
    derived = squeezed(alisp_py.loads(text, env=world).abstract().text)
    assert squeezed("((action 0) :reward-depends-on nil :completion-depends-on '(s)") in derived


def test_a_black_box_gets_estimates_that_are_marked_unproven():
    derivation = corridor(world=BlackBox(corridor_world())).abstract(samples=3000)
    assert (derivation.verdict, derivation.text.split()[1]) == ("unproven", "Unproven:")
    assert "unproven" in derivation.diagnostics[-1].message
    assert derivation.parameters == corridor().abstract().parameters
    assert_safe(alisp_py.loads(derivation.text, env=corridor_world()))


def test_too_few_samples_and_continuous_states_are_refused():
    with pytest.raises(alisp_py.ALispError, match="too few to estimate"):
        corridor(world=BlackBox(corridor_world())).abstract(samples=4)
    with pytest.raises(alisp_py.ALispError, match="continuous"):
        alisp_py.load("cartpole").abstract()


def test_where_only_the_time_limit_bounds_the_values_the_rewards_are_still_annotated():
    world = chain([[(1, 1, 1)], [(1, 0, 2)]], [[(1, 0, 1)], [(1, 1, 2)]])
    text = alisp_py.loads(FLAT, env=world, episode_limit=10).abstract().text
    assert ":reward-depends-on nil" in text
    assert_safe(alisp_py.loads(text, env=world, episode_limit=10))
    with pytest.raises(alisp_py.ALispError, match="lower gamma"):
        alisp_py.loads(FLAT, env=world).abstract()


def test_a_black_box_that_only_a_time_limit_ends_gets_estimates_too():
    world = BlackBox(chain([[(1, 1, 1)], [(1, 0, 2)]], [[(1, 0, 1)], [(1, 1, 2)]]))
    derivation = alisp_py.loads(FLAT, env=world, episode_limit=10).abstract(samples=500)
    assert (derivation.verdict, ":depends-on nil" in derivation.text) == ("unproven", True)
