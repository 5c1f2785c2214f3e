from pathlib import Path

import networkx as nx
import pytest

from alisp_py.experiments.hierarchy_picture import Box, Lane, _layout


def test_eval_takes_negative_numbers_and_keeps_definitions(alisp):
    Path("twice.lisp").write_text("(defun twice (x) (* 2 x))")
    done = alisp("eval --json --file twice.lisp -5 -1/2 -1.5e2", "(twice 4) 'Foo", '"Ab"')
    assert done.json["results"] == ["twice", "-5", "-1/2", "-150.0", "8", "foo", '"ab"']
    assert alisp("eval", '"Ab"').out == '"Ab"\n'


def test_eval_places_a_fault(alisp):
    done = alisp("eval --json 1", "(+ 1\n (cra 2))")
    (fault,) = done.json["diagnostics"]
    assert (done.status, fault["file"], fault["line"]) == (1, "<form 2>", 2)
    assert done.json["results"] == ["1"]


def test_fmt_checks_then_formats_and_goes_on_past_a_broken_file(alisp):
    Path("broken.alisp").write_text("(defun")
    Path("untidy.alisp").write_text("(defun f ()\n1)\n")
    (fault,) = alisp("fmt --check untidy.alisp corridor.alisp --json").json["diagnostics"]
    assert (fault["file"], fault["line"]) == ("untidy.alisp", 2)
    done = alisp("fmt . --json")
    assert (done.status, done.json["changed"]) == (1, ["untidy.alisp"])
    assert Path("untidy.alisp").read_text() == "(defun f ()\n  1)\n"
    assert alisp("fmt --check untidy.alisp") == (0, "", "")


def test_the_repl_reads_forms_of_many_lines_and_survives_faults(alisp):
    done = alisp("repl", typed='(defun f (x)\n\n  (* x 2)) ; (\n(car 1)\n)\n(f 4)\n(length "(\n")\n#\\\n(f')
    assert done.out.split() == ["f", "8", "2"]
    assert (done.status, done.err.count("error:")) == (1, 4)


def test_the_repl_can_be_left_by_a_form(alisp):
    assert alisp("repl", typed="1\n(quit)\n2\n") == (0, "1\n", "")


def test_a_likely_slip_is_named(alisp):
    Path("empty").mkdir()
    for line, words in {
        "eval corridor.alisp": "write --file",
        "fmt --check empty": "no .alisp file",
        "graph corridor -o g.jpg": ".dot",
        "compare corridor --learner alispq flatq": "did you mean `flat-q`",
        "compare corridor -o curves.png": "names a folder",
        "run cartpole --render": "try --gif",
    }.items():
        assert words in alisp(line).err


def test_the_repl_reads_the_features_of_a_program(alisp):
    done = alisp("repl taxi --json", typed="(<= 0 (x) 4)\n(have-pass)\n(action 'n)\n(+ 2 3)")
    assert done.json["results"] == ["t", "nil", "5"]
    assert len(done.json["diagnostics"]) == 1


def test_graph_unfolds_each_subroutine_once(alisp):
    Path("deep.alisp").write_text(
        '(include "corridor") (defun root () (down 3) (action 0))'
        "(defun down (n) (when (> n 0) (action (choose go '(0 1))) (down (- n 1))))"
    )
    assert alisp("graph deep").out.splitlines() == [
        "(root)",
        "├─ (down n)  chooses at go",
        "│  ├─ (down n), as above",
        "│  └─ action (choose go '(0 1))",
        "└─ action left",
    ]


def test_graph_looks_through_built_in_functions(alisp):
    Path("each.alisp").write_text("(include \"corridor\") (defun go (a) (action a)) (defun root () (some #'go '(0 1)))")
    assert alisp("graph each").out.splitlines() == ["(root)", "└─ (go a)", "   └─ action a"]


@pytest.mark.parametrize(("name", "content"), [("g.dot", b'"(get)" -> "(navigate target)"'), ("g.svg", b"<svg")])
def test_graph_draws(alisp, name, content):
    assert alisp(f"graph taxi -o {name}").status == 0
    assert content in Path(name).read_bytes()


def test_an_arrow_passes_a_layer_in_a_lane_of_its_own():
    a, b, c = map(Box, "abc")
    routes, places = _layout(nx.DiGraph([(a, b), (b, c), (a, c), (c, a)]))
    assert routes == [[a, b], [a, Lane(c, 1), c], [b, c], [c, Lane(a, 1), a]]
    assert len({x for x, y in places.values() if y == places[b][1]}) == 3
