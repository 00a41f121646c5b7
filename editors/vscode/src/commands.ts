// The commands. The server decides, and these show its answer.
import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import { REPORT_PAGE, SWITCH, type Switching, TRAINING_COMMAND } from "./protocol";
import type { Server } from "./server";
import { secretName, teamServer } from "./settings";
import type { StatusItem } from "./status";

const MESSAGE_MS = 4000;

async function turn(client: LanguageClient, to: Switching["to"], folder?: vscode.Uri): Promise<void> {
  const uri = vscode.window.activeTextEditor?.document.uri.toString() ?? "";
  const outcome = await client.sendRequest(SWITCH, { to, uri, folder: folder?.fsPath ?? "" });
  await vscode.commands.executeCommand("editor.action.inlineSuggest.hide");
  vscode.window.setStatusBarMessage(outcome, MESSAGE_MS);
}

/** A task has a terminal that stays open with the verdict, and needs no shell. */
async function train(client: LanguageClient): Promise<void> {
  const [program = "", ...rest] = await client.sendRequest(TRAINING_COMMAND, {});
  const execution = new vscode.ProcessExecution(program, rest);
  const task = new vscode.Task({ type: "repotune" }, vscode.TaskScope.Workspace, "Train", "repotune", execution);
  await vscode.tasks.executeTask(task);
}

/** The report may lie on a remote machine, so it opens in the editor and not in a browser. */
async function openReport(client: LanguageClient): Promise<void> {
  const page = await vscode.workspace.fs.readFile(vscode.Uri.file(await client.sendRequest(REPORT_PAGE, {})));
  const panel = vscode.window.createWebviewPanel("repotune.report", "repotune report", vscode.ViewColumn.Active);
  panel.webview.html = new TextDecoder().decode(page);
}

async function setKey(context: vscode.ExtensionContext): Promise<void> {
  const server = teamServer();
  if (!server) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "repotune.server");
    vscode.window.showInformationMessage("repotune: Give the server's address first, and then its key.");
    return;
  }
  const key = await vscode.window.showInputBox({ title: `The key for ${server}`, password: true });
  if (key !== undefined) await context.secrets.store(secretName(server), key.trim());
}

async function showMenu(status: StatusItem): Promise<void> {
  const language = vscode.window.activeTextEditor?.document.languageId;
  const switches =
    status.current.state === "off"
      ? [{ label: "Turn on", command: "on" }]
      : [
          { label: "Turn off for an hour", command: "offForAnHour" },
          ...(language ? [{ label: `Turn off for ${language}`, command: "offForLanguage" }] : []),
          { label: "Turn off in this folder", command: "offInFolder" },
        ];
  const entries = [
    ...switches,
    { label: "Train on this repository", command: "train" },
    { label: "Open the report", command: "report" },
    { label: "Show the log", command: "showLog" },
    { label: "Restart", command: "restart" },
  ];
  const chosen = await vscode.window.showQuickPick(entries, { title: "repotune", placeHolder: status.current.detail });
  await vscode.commands.executeCommand("workbench.action.focusActiveEditorGroup");
  if (chosen) await vscode.commands.executeCommand(`repotune.${chosen.command}`);
}

export function registerCommands(
  context: vscode.ExtensionContext,
  server: Server,
  status: StatusItem,
): vscode.Disposable[] {
  async function withClient(run: (client: LanguageClient) => Promise<void>): Promise<void> {
    try {
      if (!server.client) throw new Error(status.current.detail);
      await run(server.client);
    } catch (error) {
      vscode.window.showWarningMessage(`repotune: ${error instanceof Error ? error.message : error}`);
    }
  }

  const commands: Record<string, (folder?: vscode.Uri) => unknown> = {
    menu: () => showMenu(status),
    ask: () => vscode.commands.executeCommand("editor.action.inlineSuggest.trigger"),
    on: () => withClient((client) => turn(client, "on")),
    offForAnHour: () => withClient((client) => turn(client, "hour")),
    offForLanguage: () => withClient((client) => turn(client, "language")),
    offInFolder: (folder) => withClient((client) => turn(client, "folder", folder)),
    train: () => withClient(train),
    report: () => withClient(openReport),
    setKey: () => setKey(context),
    restart: () => server.restart(),
    showLog: () => server.log.show(),
  };
  return Object.entries(commands).map(([name, run]) => vscode.commands.registerCommand(`repotune.${name}`, run));
}
