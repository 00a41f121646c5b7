// The server's routes. Their paths are relative, so that the page also works under /projects/NAME/.
export interface Snippet {
  path: string;
  text: string;
}

export interface Infill {
  content: string;
  confidence: number;
  why_silent?: string;
  snippets: Snippet[];
}

export interface Edit {
  line: number;
  old: string;
  new: string;
}

export interface Model {
  id: string;
  edits: boolean;
}

export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

// The server takes two tabs of one browser for one client unless they name themselves.
const CLIENT_ID = crypto.getRandomValues(new Uint32Array(2)).join("-");

export async function call<Reply>(route: string, body?: object, signal?: AbortSignal): Promise<Reply> {
  const key = sessionStorage.getItem("key");
  const headers = { "X-Client-Id": CLIENT_ID, ...(key ? { Authorization: `Bearer ${key}` } : {}) };
  const response = await fetch(route, { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal });
  const reply = await response.json();
  if (!response.ok) throw new Refusal(response.status, reply.error.message);
  return reply;
}
