// The repository's files. What is typed stays in this tab, through a reload, and is never written to them.
import { call, Refusal } from "./api";
import { pathChoices, pathField } from "./page";

const NOT_FOUND = 404;

interface Draft {
  text: string;
  cursor: number;
}

/** Projects of one server share an origin, and so this storage. */
function stored(name: string): string {
  return `${location.pathname} ${name}`;
}

export function lastPath(): string {
  return sessionStorage.getItem(stored("path")) ?? "";
}

export function rememberPath(path: string): void {
  sessionStorage.setItem(stored("path"), path);
}

export function draftOf(path: string): Draft | null {
  return JSON.parse(sessionStorage.getItem(stored(`draft ${path}`)) ?? "null");
}

export function saveDraft(path: string, draft: Draft | null): void {
  sessionStorage.setItem(stored(`draft ${path}`), JSON.stringify(draft));
}

/** Return null for a name that the repository does not have. */
export async function savedText(path: string): Promise<string | null> {
  try {
    return (await call<{ text: string }>(`file?${new URLSearchParams({ path })}`)).text;
  } catch (error) {
    if (error instanceof Refusal && error.status === NOT_FOUND) return null;
    throw error;
  }
}

export async function listChoices(): Promise<void> {
  const { paths } = await call<{ paths: string[] }>(`files?${new URLSearchParams({ matching: pathField.value })}`);
  pathChoices.replaceChildren(...paths.map((path) => new Option(path)));
}
