"""How long `alisp lsp` takes to answer just after a keystroke: as its client sees it, and in CPU time.

python benchmarks/editor.py
"""

from __future__ import annotations

import asyncio
import sys
import time
from collections import defaultdict
from statistics import mean, median

import psutil
from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

KEYSTROKES = 5  # before each kind of request
SECONDS_BETWEEN_KEYSTROKES = 0.1
SUBROUTINE = """\
(defun leg-{0} (rank patience)
  (loop for tries from 0 below (* 2 patience) until (at rank) do
    ((choice way-{0} (action 'n) (action 'e) (call leg-0 rank 1))
     :completion-depends-on '(x y rank))))

"""


async def measure(lines: int) -> dict[str, tuple[float, float]]:
    client, published = LanguageClient("benchmark", "1"), asyncio.Queue[object]()
    client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params))
    await client.start_io(sys.executable, "-m", "alisp_py", "lsp")
    await client.initialize_async(lsp.InitializeParams(capabilities=lsp.ClientCapabilities()))
    text = '(include "worlds/taxi")\n' + "".join(map(SUBROUTINE.format, range(lines // 5)))
    uri = "untitled:benchmark"
    client.text_document_did_open(lsp.DidOpenTextDocumentParams(lsp.TextDocumentItem(uri, "alisp", 0, text)))
    await published.get()

    document = lsp.TextDocumentIdentifier(uri)
    at = {"text_document": document, "position": lsp.Position(1, 9)}  # a name with a reference in every function
    requests = {
        "completion": lsp.CompletionParams(text_document=document, position=lsp.Position(2, 3)),
        "hover": lsp.HoverParams(**at),
        "definition": lsp.DefinitionParams(**at),
        "references": lsp.ReferenceParams(context=lsp.ReferenceContext(include_declaration=True), **at),
        "rename": lsp.RenameParams(new_name="first-leg", **at),
        "formatting": lsp.DocumentFormattingParams(document, lsp.FormattingOptions(2, insert_spaces=True)),
        "diagnostics": None,
    }
    (server,) = psutil.Process().children()
    seconds, cpu_seconds = defaultdict(list), defaultdict(list)
    for version, (name, parameters) in enumerate([*requests.items()] * KEYSTROKES, 1):
        change = lsp.TextDocumentContentChangeWholeDocument(f"{text}(defun root () (leg-0 r {version}))\n")
        await asyncio.sleep(SECONDS_BETWEEN_KEYSTROKES)
        used, began = sum(server.cpu_times()[:2]), time.perf_counter()
        client.text_document_did_change(
            lsp.DidChangeTextDocumentParams(lsp.VersionedTextDocumentIdentifier(version, uri), [change])
        )
        await (getattr(client, f"text_document_{name}_async")(parameters) if parameters else published.get())
        seconds[name].append(time.perf_counter() - began)
        cpu_seconds[name].append(sum(server.cpu_times()[:2]) - used)
        if parameters:
            await published.get()
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return {name: (median(seconds[name]), mean(cpu_seconds[name])) for name in requests}


if __name__ == "__main__":
    for lines in (500, 5000):
        for name, (wall, cpu) in asyncio.run(measure(lines)).items():
            print(f"{lines:>5} lines  {name:<12}{1000 * wall:6.0f} ms, {1000 * cpu:4.0f} ms of CPU")
