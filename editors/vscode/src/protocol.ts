// The methods that repotune adds to LSP. docs/plugins.md says what each means.
import {
  NotificationType,
  type Position,
  RequestType,
  type TextDocumentPositionParams,
  type TextEdit,
} from "vscode-languageclient/node";

export interface Status {
  state: "busy" | "ready" | "off" | "failed";
  text: string;
  detail: string;
}

export interface Switching {
  to: "on" | "language" | "folder" | "hour";
  uri: string;
  folder?: string;
}

export interface DefinitionQuestion extends TextDocumentPositionParams {
  kind: "definition" | "typeDefinition";
}

export interface DefinedAt {
  uri: string;
  line: Position["line"];
}

type AcceptedPiece = TextDocumentPositionParams & { text: string; whole: boolean };

export const STATUS = new NotificationType<Status>("repotune/status");
export const CURSOR_MOVED = new NotificationType<TextDocumentPositionParams>("repotune/cursorMoved");
export const SHOWN = new NotificationType<object>("repotune/shown");
export const ACCEPTED = new NotificationType<AcceptedPiece>("repotune/accepted");
export const NEXT_EDIT = new RequestType<TextDocumentPositionParams, TextEdit[], void>("repotune/nextEdit");
export const NAMES = new RequestType<TextDocumentPositionParams, string[], void>("repotune/names");
export const DEFINITIONS = new RequestType<DefinitionQuestion, DefinedAt[], void>("repotune/definitions");
export const SWITCH = new RequestType<Switching, string, void>("repotune/switch");
export const TRAINING_COMMAND = new RequestType<object, string[], void>("repotune/trainingCommand");
export const REPORT_PAGE = new RequestType<object, string, void>("repotune/reportPage");
