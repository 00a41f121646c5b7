// The item in the status bar.
import * as vscode from "vscode";
import type { Status } from "./protocol";

const ICONS = { busy: "sync~spin", ready: "sparkle", off: "circle-slash", failed: "warning" };

export class StatusItem implements vscode.Disposable {
  current: Status = { state: "busy", text: "Starting", detail: "" };
  private readonly item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right);

  show(status: Status): void {
    this.current = status;
    this.item.name = "repotune";
    this.item.command = "repotune.menu";
    this.item.text = `$(${ICONS[status.state]}) repotune: ${status.text.replaceAll("$(", "\\$(")}`;
    this.item.tooltip = status.detail;
    const warning = new vscode.ThemeColor("statusBarItem.warningBackground");
    this.item.backgroundColor = status.state === "failed" ? warning : undefined;
    this.item.show();
  }

  dispose(): void {
    this.item.dispose();
  }
}
