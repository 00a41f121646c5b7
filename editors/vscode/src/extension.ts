// The extension's start and end. All decisions are the language server's.
import * as vscode from "vscode";
import { registerCommands } from "./commands";
import { NextEdit } from "./nextEdit";
import { CURSOR_MOVED } from "./protocol";
import { isServed, placeIn, Server } from "./server";
import { StatusItem } from "./status";
import { Suggestions } from "./suggestions";

const RESTING_MS = 500;
const STARTING_SETTINGS = ["repotune.server", "repotune.arguments", "repotune.command"];

let running: Server | undefined;

/** The server reads a cursor's prompt ahead of the first key, and says why a file gets no suggestions. */
function announceCursor(server: Server): void {
  const editor = vscode.window.activeTextEditor;
  if (editor && isServed(editor.document)) {
    server.notify(CURSOR_MOVED, placeIn(editor.document, editor.selection.active));
  }
}

function followCursor(server: Server): vscode.Disposable[] {
  let timer: NodeJS.Timeout | undefined;
  let announcedLine = -1;
  return [
    vscode.window.onDidChangeActiveTextEditor(() => announceCursor(server)),
    vscode.window.onDidChangeTextEditorSelection(({ selections: [selection] }) => {
      if (!selection?.isEmpty || selection.active.line === announcedLine) return;
      announcedLine = selection.active.line;
      clearTimeout(timer);
      timer = setTimeout(() => announceCursor(server), RESTING_MS);
    }),
  ];
}

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const status = new StatusItem();
  const server = new Server(context, status);
  running = server;

  async function restart(): Promise<void> {
    await server.restart();
    announceCursor(server);
  }

  context.subscriptions.push(
    status,
    server.log,
    ...new Suggestions(server).register(),
    ...new NextEdit(server).register(),
    ...registerCommands(context, server, status),
    ...followCursor(server),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
    vscode.workspace.onDidChangeWorkspaceFolders(restart),
    context.secrets.onDidChange(restart),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (STARTING_SETTINGS.some((name) => event.affectsConfiguration(name))) restart();
    }),
  );
  await restart();
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}
