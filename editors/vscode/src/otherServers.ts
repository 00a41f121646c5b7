// The answers to the server's questions about names and definitions. It has a deadline of its own for them.
import * as vscode from "vscode";
import type { TextDocumentPositionParams } from "vscode-languageclient/node";
import type { DefinedAt, DefinitionQuestion } from "./protocol";

const MAX_NAMES = 4096;
const { Text, Snippet, Keyword } = vscode.CompletionItemKind;
const NO_NAMES = new Set<vscode.CompletionItemKind | undefined>([Text, Snippet, Keyword]);
const PROVIDERS = {
  definition: "vscode.executeDefinitionProvider",
  typeDefinition: "vscode.executeTypeDefinitionProvider",
};

function askProviders<Answer>(command: string, asked: TextDocumentPositionParams): Thenable<Answer | undefined> {
  const position = new vscode.Position(asked.position.line, asked.position.character);
  return vscode.commands.executeCommand(command, vscode.Uri.parse(asked.textDocument.uri), position);
}

export async function namesAt(asked: TextDocumentPositionParams): Promise<string[]> {
  const list = await askProviders<vscode.CompletionList>("vscode.executeCompletionItemProvider", asked);
  const items = (list?.items ?? []).filter((item) => !NO_NAMES.has(item.kind)).slice(0, MAX_NAMES);
  return items.map(({ label }) => (typeof label === "string" ? label : label.label).trim());
}

export async function definitionsAt(asked: DefinitionQuestion): Promise<DefinedAt[]> {
  const places = await askProviders<(vscode.Location | vscode.LocationLink)[]>(PROVIDERS[asked.kind], asked);
  return (places ?? []).map((place) =>
    "targetUri" in place
      ? { uri: place.targetUri.toString(), line: place.targetRange.start.line }
      : { uri: place.uri.toString(), line: place.range.start.line },
  );
}
