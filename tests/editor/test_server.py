"""Talks to `alisp lsp` in its own process, through pygls's client."""

import asyncio
import os
import sys
from collections import defaultdict

import pytest
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.client import LanguageClient

MAIN = """\
(include "worlds/taxi")
(include "moves")
(import "helpers.py")

(defun root ()
  (let ((note "\U0001f695") (goal (pickup)))
    (call drive goal)
    (action (pick-action note))))
"""
MOVES = """\
;; Heads for a *rank*.
(defun drive (rank)
  (loop until (at rank) do
    ((choice heading (action 'n) (action 'e)) :depends-on '(x y rank))))
"""
HELPERS = '''\
open(__file__ + ".ran", "w")

def pick_action(note):
    """Picks one."""
'''


class Editor:
    def __init__(self, folder):
        self.folder, self.texts, self.loop = folder, {}, asyncio.new_event_loop()
        self.published = defaultdict(asyncio.Queue)
        self.wait(self.start())

    async def start(self):
        self.client = LanguageClient("tests", "1")

        @self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def receive(params):
            self.published[params.uri].put_nowait(params.diagnostics)

        await self.client.start_io(sys.executable, "-m", "alisp_py", "lsp")
        parameters = lsp.InitializeParams(capabilities=lsp.ClientCapabilities(), root_uri=self.folder.as_uri())
        await self.client.initialize_async(parameters)
        self.client.initialized(lsp.InitializedParams())

    async def stop(self):
        await self.client.shutdown_async(None)
        self.client.exit(None)
        await self.client.stop()

    def wait(self, work):
        return self.loop.run_until_complete(asyncio.wait_for(work, 60))

    def uri(self, name):
        return name if ":" in name else (self.folder / name).as_uri()

    def type(self, name, text):
        uri, is_open = self.uri(name), name in self.texts
        self.texts[name] = text
        self.published.clear()
        if is_open:
            change = lsp.TextDocumentContentChangeWholeDocument(text)
            parameters = lsp.DidChangeTextDocumentParams(lsp.VersionedTextDocumentIdentifier(2, uri), [change])
            self.client.text_document_did_change(parameters)
        else:
            item = lsp.TextDocumentItem(uri, "alisp", 1, text)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))

    def close(self, name):
        del self.texts[name]
        self.client.text_document_did_close(lsp.DidCloseTextDocumentParams(lsp.TextDocumentIdentifier(self.uri(name))))

    def diagnostics(self, name, wanted):
        """Waits for a publication whose messages hold these words, one each."""
        while True:
            found = self.wait(self.published[self.uri(name)].get())
            if len(found) == len(wanted) and all(word in found[at].message for at, word in enumerate(wanted)):
                return found

    def ask(self, request, kind, name, before=None, **more):
        """A request with the cursor just after the first `before`."""
        if before is not None:
            lines = "".join(self.texts[name].partition(before)[:2]).split("\n")
            more["position"] = lsp.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)
        parameters = kind(text_document=lsp.TextDocumentIdentifier(self.uri(name)), **more)
        return self.wait(getattr(self.client, f"text_document_{request}_async")(parameters))

    def complete(self, name, before):
        return [each.label for each in self.ask("completion", lsp.CompletionParams, name, before).items]

    def rename(self, name, before, new_name):
        edit = self.ask("rename", lsp.RenameParams, name, before, new_name=new_name)
        return {uri.rpartition("/")[2]: [start(each) for each in edits] for uri, edits in edit.changes.items()}


def start(located):
    return located.range.start.line, located.range.start.character


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a project")
    for name, text in {"main.alisp": MAIN, "moves.alisp": MOVES, "helpers.py": HELPERS}.items():
        (folder / name).write_text(text, encoding="utf-8")
    editor = Editor(folder)
    yield editor
    editor.wait(editor.stop())
    editor.loop.close()
    assert not (folder / "helpers.py.ran").exists()


@pytest.fixture
def editor(session):
    for name in list(session.texts):
        session.close(name)
    session.type("main.alisp", MAIN)
    return session


def test_diagnostics_follow_the_typing(editor):
    editor.diagnostics("main.alisp", [])
    editor.type("main.alisp", MAIN.replace("(goal (pickup))", "(goal (pikup))") + "(defun idle ()\n  (action 'up)")
    misspelt, unclosed = editor.diagnostics("main.alisp", ["did you mean `pickup`", "never closed"])
    assert (start(misspelt), start(unclosed)) == ((5, 27), (8, 0))  # the taxi counts as two
    editor.type("main.alisp", MAIN)
    editor.diagnostics("main.alisp", [])


def test_an_unsaved_include_counts_and_is_seen_from_its_program(editor):
    editor.type("moves.alisp", MOVES.replace("(rank)", "(rank speed)"))
    editor.diagnostics("main.alisp", ["`drive` takes 2 arguments"])
    editor.type("moves.alisp", MOVES.replace("'n", "'north"))
    editor.diagnostics("moves.alisp", ["`north` is not an action"])
    editor.close("moves.alisp")
    editor.diagnostics("moves.alisp", [])


def test_a_text_with_no_file(editor):
    editor.type("untitled:1", '(include "worlds/taxi")\n(defun root () (let ((unused 1)) (action 0)))')
    (warning,) = editor.diagnostics("untitled:1", ["never used"])
    assert warning.severity == lsp.DiagnosticSeverity.Warning


def test_an_included_pipe_is_refused_and_not_waited_for(editor):
    os.mkfifo(editor.folder / "pipe")
    editor.type("untitled:2", f'(include "{editor.folder}/pipe")')
    editor.diagnostics("untitled:2", ["not a regular file"])


def test_completion_in_a_broken_form(editor):
    editor.type("main.alisp", MAIN + "(defun more (distance)\n  (dri (+ dis (action 'un :comp\n\n(defun later ())")
    assert editor.complete("main.alisp", "  (dri")[0] == "drive"
    assert editor.complete("main.alisp", "(+ dis") == ["distance"]
    assert editor.complete("main.alisp", "'un") == ["unload"]
    assert editor.complete("main.alisp", ":comp") == [":completion-depends-on"]
    assert {"later", "pick-action", "choice", "mapcar"} <= set(editor.complete("main.alisp", "(distance)\n  ("))
    assert "worlds/taxi" in editor.complete("main.alisp", '(include "wor')


@pytest.mark.parametrize(
    ("before", "words"),
    [("call dr", "(drive rank)\n```\n\nHeads for a \\*rank\\*."), ("(pick-a", "Picks one."), ("(act", "one step")],
)
def test_hover(editor, before, words):
    assert words in editor.ask("hover", lsp.HoverParams, "main.alisp", before).contents.value


@pytest.mark.parametrize(
    ("before", "file", "place"),
    [
        ("call dr", "moves.alisp", (1, 7)),
        ("drive go", "main.alisp", (5, 21)),
        ("(pick-a", "helpers.py", (2, 4)),
        ('"mov', "moves.alisp", (0, 0)),
    ],
)
def test_definition(editor, before, file, place):
    found = editor.ask("definition", lsp.DefinitionParams, "main.alisp", before)
    assert (found.uri, start(found)) == (editor.uri(file), place)


def test_references_and_rename_reach_a_file_that_is_not_open(editor):
    editor.close("main.alisp")
    editor.type("moves.alisp", MOVES)
    context = lsp.ReferenceContext(include_declaration=False)
    (found,) = editor.ask("references", lsp.ReferenceParams, "moves.alisp", "defun dr", context=context)
    assert (found.uri, start(found)) == (editor.uri("main.alisp"), (6, 10))
    assert editor.rename("moves.alisp", "defun dr", "go-to") == {"moves.alisp": [(1, 7)], "main.alisp": [(6, 10)]}
    assert editor.rename("moves.alisp", "(at ra", "stop") == {"moves.alisp": [(1, 14), (2, 18), (3, 64)]}


@pytest.mark.parametrize(
    ("before", "new_name", "words"),
    [
        ("drive go", "note", "in use already"),
        ("drive go", "two words", "found 2"),
        ("call dr", "mapcar", "built-in"),
        ("(goal (pic", "source", "bundled"),
        ("(pick-a", "pick", "not defined in ALisp"),
        ("defun ro", "main", "an episode starts there"),
    ],
)
def test_a_rename_that_would_change_the_meaning_is_refused(editor, before, new_name, words):
    with pytest.raises(JsonRpcException, match=words):
        editor.rename("main.alisp", before, new_name)


def test_formatting_and_outline(editor):
    def formatted(text):
        editor.type("main.alisp", text)
        options = lsp.FormattingOptions(2, insert_spaces=True)
        edits = editor.ask("formatting", lsp.DocumentFormattingParams, "main.alisp", options=options)
        return [(each.new_text, each.range.end.line) for each in edits]

    assert formatted(MAIN.replace("\n    ", "\n")) == [(MAIN, 8)]
    assert formatted(MAIN) == formatted(MAIN + "(  (") == []
    assert [each.name for each in editor.ask("document_symbol", lsp.DocumentSymbolParams, "main.alisp")] == ["root"]
