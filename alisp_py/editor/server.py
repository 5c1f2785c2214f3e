"""The language server: each request of the protocol, answered from the analysis of the text as the editor has it."""

from __future__ import annotations

import asyncio
import gc
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from alisp_py.diagnostics import ALispError, Diagnostic, Source, Span, distinct
from alisp_py.editor.rename import references_to, spans_to_rename
from alisp_py.editor.suggestions import suggestions
from alisp_py.editor.workspace import Workspace
from alisp_py.language.analysis.analyse import Analysis
from alisp_py.language.analysis.builtin_help import MEANINGS, builtin_help
from alisp_py.language.analysis.index import Reference, file_named
from alisp_py.syntax.formatter import format_source
from alisp_py.syntax.recovery import tokens_of

AtPosition = lsp.TextDocumentPositionParams | lsp.ReferenceParams | lsp.RenameParams

PAUSE_SECONDS = 0.003  # before a check, so that a request which came with the change is answered first
_ITEM_KINDS = {
    "feature": lsp.CompletionItemKind.Property,
    "global": lsp.CompletionItemKind.Variable,
    "local variable": lsp.CompletionItemKind.Variable,
    "constant": lsp.CompletionItemKind.Constant,
    "action": lsp.CompletionItemKind.EnumMember,
    "keyword": lsp.CompletionItemKind.Keyword,
    "file": lsp.CompletionItemKind.File,
}
_SYMBOL_KINDS = {
    "function": lsp.SymbolKind.Function,
    "macro": lsp.SymbolKind.Operator,
    "feature": lsp.SymbolKind.Property,
    "global": lsp.SymbolKind.Variable,
    "constant": lsp.SymbolKind.Constant,
}


class Server(LanguageServer):
    def __init__(self) -> None:
        # Whole texts, as pygls would apply a partial change wrongly after a form feed.
        super().__init__("alisp", version("alisp-py"), text_document_sync_kind=lsp.TextDocumentSyncKind.Full)
        self.files = Workspace()
        self.stale: dict[str, None] = {}  # the open documents whose diagnostics are due, in turn
        self.found: dict[str, list[Diagnostic]] = {}  # by the open document whose program has them
        self.checker = ThreadPoolExecutor(1)  # a compilation must not hold up the other answers
        self.checking: asyncio.Future[None] | None = None

    def check_soon(self, uri: str) -> None:
        """Queues a check of this document, and then of the other open ones, which may include it."""
        self.stale = dict.fromkeys([uri, *self.stale, *self.files.documents])
        if self.checking is None or self.checking.done():
            self.checking = asyncio.ensure_future(self._check())

    async def _check(self) -> None:
        while self.stale:
            await asyncio.sleep(PAUSE_SECONDS)
            del self.stale[uri := next(iter(self.stale))]
            source, found = self.files.documents.get(uri), []
            if source:
                found = await asyncio.get_running_loop().run_in_executor(self.checker, self._diagnose, source)
            if source is self.files.documents.get(uri):
                earlier, self.found[uri] = self.found.get(uri, []), found
                for each in {uri, *(self._uri_of(each) for each in (*earlier, *found))}:
                    self._publish(each)
            gc.collect(0)  # the compiled program

    def _diagnose(self, source: Source) -> list[Diagnostic]:
        """The file's own diagnostics, and the errors of the other files in its program."""
        try:
            found = self.files.program_of(source).diagnostics
        except Exception as error:  # the other documents must still be checked, and this one after the next change
            found = [Diagnostic(f"this text could not be checked: {error!r}", Span(source, 0, 0))]
        return [each for each in found if each.span and (each.span.source is source or each.severity == "error")]

    def _uri_of(self, diagnostic: Diagnostic) -> str:
        assert diagnostic.span
        return self.files.uri_of(diagnostic.span.source)

    def _publish(self, uri: str) -> None:
        is_open = uri in self.files.documents
        found = self.found.get(uri, []) if is_open else [each for listed in self.found.values() for each in listed]
        diagnostics = [
            lsp.Diagnostic(
                self.range_of(_first_line(each.span)),
                "\n".join([each.message, *(f"hint: {hint}" for hint in each.hints)]),
                lsp.DiagnosticSeverity.Error if each.severity == "error" else lsp.DiagnosticSeverity.Warning,
                source="alisp",
            )
            for each in distinct(found)
            if each.span and self._uri_of(each) == uri
        ]
        self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, diagnostics))

    def range_of(self, span: Span) -> lsp.Range:
        def position(offset: int) -> lsp.Position:
            at = Span(span.source, offset, offset)
            before = span.source.text[offset - at.column + 1 : offset]
            return lsp.Position(at.line - 1, self.workspace.position_codec.client_num_units(before))

        return lsp.Range(position(span.start), position(span.end))

    def location_of(self, span: Span) -> lsp.Location:
        return lsp.Location(self.files.uri_of(span.source), self.range_of(span))

    def source_of(self, document: lsp.TextDocumentIdentifier) -> Source:
        if document.uri not in self.files.documents:
            raise _refusal(f"{document.uri} is not open")
        return self.files.documents[document.uri]

    def cursor(self, params: AtPosition) -> tuple[Analysis, Source, int]:
        source, position = self.source_of(params.text_document), params.position
        start = source.line_starts[min(position.line, len(source.line_starts) - 1)]
        line = source.text[start:].partition("\n")[0]
        column = self.workspace.position_codec.position_from_client_units([line], lsp.Position(0, position.character))
        return self.files.program_of(source), source, start + min(column.character, len(line))

    def reference(self, params: AtPosition) -> Reference | None:
        program, source, offset = self.cursor(params)
        return program.reference_at(source, offset)

    def programs_around(self, reference: Reference) -> list[Analysis]:
        """The programs that can see the reference's definition."""
        source, binding = reference.span.source, reference.binding
        if binding and binding.is_local:
            return [self.files.program_of(source)]
        programs = self.files.programs_with(source)
        if binding and binding.span.source is not source and binding.kind != "Python function":
            programs += self.files.programs_with(binding.span.source)
        return programs


server = Server()


@server.feature(lsp.INITIALIZED)
def _initialized(_: lsp.InitializedParams) -> None:
    gc.disable()  # garbage is collected after each check, so that no answer has to stop for it
    uris = [*server.workspace.folders, server.workspace.root_uri]
    server.files.folders = [Path(path) for uri in dict.fromkeys(uris) if uri and (path := to_fs_path(uri))]


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
def _changed(params: lsp.DidChangeTextDocumentParams) -> None:
    uri = params.text_document.uri
    path, text = to_fs_path(uri), server.workspace.get_text_document(uri).source
    server.files.documents[uri] = Source(path, text, Path(path)) if path else Source(uri, text)
    server.check_soon(uri)


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: lsp.DidCloseTextDocumentParams) -> None:
    server.files.documents.pop(params.text_document.uri, None)
    server.check_soon(params.text_document.uri)


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=["(", "'", ":"]))
def _completion(params: lsp.TextDocumentPositionParams) -> lsp.CompletionList:
    typed, found = suggestions(*server.cursor(params))
    replaced = server.range_of(typed)
    items = [
        lsp.CompletionItem(
            each.name,
            kind=_ITEM_KINDS.get(each.kind, lsp.CompletionItemKind.Function),
            detail=each.usage or None,
            documentation=each.documentation or None,
            sort_text=f"{rank:05}",
            text_edit=lsp.TextEdit(replaced, each.name),
        )
        for rank, each in enumerate(found)
    ]
    return lsp.CompletionList(is_incomplete=bool(typed.text), items=items)


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def _hover(params: lsp.TextDocumentPositionParams) -> lsp.Hover | None:
    reference = server.reference(params)
    if reference is None:
        return None
    if binding := reference.binding:
        where = f"{binding.kind}, in {Path(binding.span.source.name).name}:{binding.span.line}"
        usage, paragraphs = binding.usage, [binding.documentation, where]
    elif reference.namespace == "function" and reference.name in builtin_help():
        usage, *paragraphs = builtin_help()[reference.name]
    elif reference.namespace == "keyword" and reference.name in MEANINGS:
        usage, paragraphs = reference.name, [MEANINGS[reference.name]]
    else:
        return None
    fence = "`" * (3 + usage.count("`"))
    prose = (re.sub(r"[\\`*_\[\]<>#&|~]", r"\\\g<0>", each) for each in paragraphs if each)  # it stays text
    text = "\n\n".join([f"{fence}alisp\n{usage}\n{fence}", *prose])
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, text), server.range_of(reference.span))


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def _definition(params: lsp.TextDocumentPositionParams) -> lsp.Location | None:
    reference = server.reference(params)
    if reference and reference.namespace == "file" and (path := file_named(reference)):
        return server.location_of(Span(Source(str(path), ""), 0, 0))
    return server.location_of(reference.binding.span) if reference and reference.binding else None


@server.feature(lsp.TEXT_DOCUMENT_REFERENCES)
def _references(params: lsp.ReferenceParams) -> list[lsp.Location]:
    reference = server.reference(params)
    return [
        server.location_of(each.span)
        for each in (references_to(server.programs_around(reference), reference) if reference else [])
        if params.context.include_declaration or not (each.binding and each.binding.span == each.span)
    ]


@server.feature(lsp.TEXT_DOCUMENT_RENAME)
def _rename(params: lsp.RenameParams) -> lsp.WorkspaceEdit | None:
    reference = server.reference(params)
    if reference is None:
        return None
    programs, changes = server.programs_around(reference), dict[str, list[lsp.TextEdit]]()
    try:
        spans = spans_to_rename(programs, reference, params.new_name)
    except ALispError as error:
        raise _refusal(error.diagnostics[0].message) from None
    for location in map(server.location_of, spans):
        changes.setdefault(location.uri, []).append(lsp.TextEdit(location.range, params.new_name))
    return lsp.WorkspaceEdit(changes=changes)


@server.feature(lsp.TEXT_DOCUMENT_FORMATTING)
def _formatting(params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit]:
    source = server.source_of(params.text_document)
    with suppress(ALispError):  # a broken text stays as it is, and its diagnostics say why
        if (text := format_source(source, tokens_of)) != source.text.replace("\r\n", "\n"):
            return [lsp.TextEdit(server.range_of(Span(source, 0, len(source.text))), text)]
    return []


@server.feature(lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def _symbols(params: lsp.DocumentSymbolParams) -> list[lsp.DocumentSymbol]:
    source = server.source_of(params.text_document)
    return [
        lsp.DocumentSymbol(
            each.name, _SYMBOL_KINDS[each.kind], server.range_of(each.extent), server.range_of(each.span), each.usage
        )
        for each in Analysis(source, server.files.read).definitions.values()
        if each.span.source is source and each.kind in _SYMBOL_KINDS
    ]


def _first_line(span: Span) -> Span:
    """A fault of a whole definition would underline a screenful."""
    return span._replace(end=span.start + len(span.text.partition("\n")[0].rstrip()))


def _refusal(message: str) -> JsonRpcException:
    return JsonRpcException(message, lsp.LSPErrorCodes.RequestFailed.value)
