// The one language server of a window, which is started again when its settings or folders change.
import * as vscode from "vscode";
import {
  CloseAction,
  ErrorAction,
  LanguageClient,
  type Middleware,
  type NotificationType,
  RevealOutputChannelOn,
  type TextDocumentPositionParams,
} from "vscode-languageclient/node";
import { definitionsAt, namesAt } from "./otherServers";
import { DEFINITIONS, NAMES, STATUS } from "./protocol";
import { serverProcess } from "./settings";
import type { StatusItem } from "./status";

const DOCUMENTS = [{ scheme: "file" }, { scheme: "untitled" }, { scheme: "vscode-notebook-cell" }];
const ENDED = "The language server is not running. See its log, or run `repotune doctor --editor .` in a terminal.";
const UNTRUSTED = "repotune waits until you trust this workspace.";

export function placeIn(document: vscode.TextDocument, position: vscode.Position): TextDocumentPositionParams {
  const { line, character } = position;
  return { textDocument: { uri: document.uri.toString() }, position: { line, character } };
}

export function isServed(document: vscode.TextDocument): boolean {
  return vscode.languages.match(DOCUMENTS, document) > 0;
}

export class Server {
  readonly log = vscode.window.createOutputChannel("repotune", { log: true });
  readonly middleware: Middleware = {};
  private started: LanguageClient | undefined;
  private restarting = Promise.resolve();

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly status: StatusItem,
  ) {}

  get client(): LanguageClient | undefined {
    return this.started?.isRunning() ? this.started : undefined;
  }

  /** A notification that is lost with its server needs no handling, since the status item says so. */
  notify<Params>(type: NotificationType<Params>, params: Params): void {
    this.client?.sendNotification(type.method, params).catch(() => {});
  }

  restart(): Promise<void> {
    this.restarting = this.restarting
      .then(() => this.stop())
      .then(() => this.start())
      .catch((error) => this.fail(error));
    return this.restarting;
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.started = undefined;
    await client?.dispose().catch((error) => this.log.warn(String(error)));
  }

  private async start(): Promise<void> {
    if (!vscode.workspace.isTrusted) {
      this.status.show({ state: "off", text: "Restricted", detail: UNTRUSTED });
      return;
    }
    const client = new LanguageClient("repotune", await serverProcess(this.context), {
      documentSelector: DOCUMENTS,
      initializationOptions: { plugin: true },
      middleware: this.middleware,
      outputChannel: this.log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        // The process is only a relay, which outlives the daemon. If it ends, it has a reason that is in the log.
        closed: () => {
          this.fail("The language server has ended.");
          return { action: CloseAction.DoNotRestart, handled: true };
        },
      },
    });
    client.onNotification(STATUS, (status) => this.status.show(status));
    client.onRequest(NAMES, namesAt);
    client.onRequest(DEFINITIONS, definitionsAt);
    this.started = client;
    this.status.show({ state: "busy", text: "Starting", detail: "The language server is starting." });
    await client.start();
  }

  private fail(cause: unknown): void {
    this.log.error(String(cause));
    this.status.show({ state: "failed", text: "Failed", detail: ENDED });
  }
}
