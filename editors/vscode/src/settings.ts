// How the language server is started, from the user's settings and from what `repotune setup` has recorded.
import { readFile } from "node:fs/promises";
import * as vscode from "vscode";
import type { Executable } from "vscode-languageclient/node";

interface Recorded {
  command?: string[];
  arguments?: string[];
}

export function settings(scope?: vscode.TextDocument): vscode.WorkspaceConfiguration {
  return vscode.workspace.getConfiguration("repotune", scope);
}

export function teamServer(): string {
  return settings().get("server", "").trim();
}

/** A key is stored under its server's address, so that it never goes to another. */
export function secretName(server: string): string {
  return `key of ${server}`;
}

async function recordedInstall(context: vscode.ExtensionContext): Promise<Recorded> {
  try {
    return JSON.parse(await readFile(context.asAbsolutePath("install.json"), "utf8"));
  } catch {
    return {};
  }
}

function listSetting(name: string): string[] | undefined {
  const list = settings().get<string[]>(name, []);
  return list.length > 0 ? list : undefined;
}

export async function serverProcess(context: vscode.ExtensionContext): Promise<Executable> {
  const recorded = await recordedInstall(context);
  const [command = "repotune", ...commandArguments] = listSetting("command") ?? recorded.command ?? [];
  const server = teamServer();
  const lspArguments = server ? ["--server", server] : (listSetting("arguments") ?? recorded.arguments ?? []);
  const key = server && (await context.secrets.get(secretName(server)));
  const env = key ? { ...process.env, REPOTUNE_API_KEY: key } : process.env;
  return { command, args: [...commandArguments, "lsp", ...lspArguments], options: { env } };
}
