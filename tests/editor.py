"""An editor that speaks LSP to a real `repotune lsp`, one request at a time."""

import json
import subprocess
from itertools import count

import tiny

TYPED = "def load_user(order, limit=3):\n    total = database.fetch(order, user_1)\n    if total is No\n"
TYPED += '        raise ValueError("missing user order")\n'


class Editor:
    def __init__(self, *arguments, root=None, command=None, **options):
        command = [*command, "lsp", *map(str, arguments)] if command else tiny.command("lsp", *arguments)
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.uri = f"{root.as_uri() if root else 'file://'}/typed.py"
        self._numbers = count(1)
        self.ask("initialize", capabilities={}, rootUri=root.as_uri() if root else None)
        self.tell("initialized")
        self.tell("textDocument/didOpen", textDocument={"uri": self.uri, "languageId": "", "version": 0, "text": ""})
        self.type(TYPED)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=60)

    def type(self, text):
        document = {"uri": self.uri, "version": next(self._numbers)}
        self.tell("textDocument/didChange", textDocument=document, contentChanges=[{"text": text}])

    def suggestions(self, line=2, character=18):
        place = {"textDocument": {"uri": self.uri}, "position": {"line": line, "character": character}}
        reply = self.ask("textDocument/inlineCompletion", **place, context={"triggerKind": 2})
        return [item["insertText"] for item in reply["result"]["items"]]

    def ask(self, method, **params):
        return self.reply_to(self.request(method, **params))

    def request(self, method, **params):
        number = next(self._numbers)
        self.send(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params or None}).encode())
        return number

    def tell(self, method, **params):
        self.send(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}).encode())

    def send(self, body):
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def reply_to(self, number):
        """Return the next reply, which must be to this request."""
        while True:
            length = int(self.process.stdout.readline().partition(b":")[2])
            while self.process.stdout.readline().strip():
                pass
            message = json.loads(self.process.stdout.read(length))
            if "method" not in message:
                assert message["id"] == number
                return message
