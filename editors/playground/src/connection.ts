// Whether the server is there. While it is not, it is asked again and again.
import { call, type Model, Refusal } from "./api";
import { keyField, modelName, showStatus } from "./page";

const RETRY_MS = 1000;
const UNAUTHORIZED = 401;
const UNAVAILABLE = 503;

export class Connection {
  offersEdits = false;
  private retry: number | undefined;

  constructor(private readonly onConnected: () => void) {
    keyField.addEventListener("change", () => {
      sessionStorage.setItem("key", keyField.value.trim());
      this.connect();
    });
  }

  async connect(): Promise<void> {
    try {
      const [model] = (await call<{ data: Model[] }>("v1/models")).data;
      modelName.textContent = model?.id ?? "";
      this.offersEdits = model?.edits ?? false;
      keyField.hidden = true;
      showStatus("Ready.");
      this.onConnected();
    } catch (error) {
      this.failed(error);
    }
  }

  failed(error: unknown): void {
    if (error instanceof DOMException && error.name === "AbortError") return;
    if (error instanceof Refusal && error.status === UNAUTHORIZED) {
      keyField.hidden = false;
      showStatus("The server asks for a key, or for another one. Enter it above.");
    } else if (error instanceof Refusal && error.status !== UNAVAILABLE) {
      showStatus(error.message);
    } else {
      showStatus("The server does not answer. Trying again…");
      clearTimeout(this.retry);
      this.retry = setTimeout(() => this.connect(), RETRY_MS);
    }
  }
}
