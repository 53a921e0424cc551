import { printableJson } from "../format/text";

/** A request that the server refused or never answered. */
export class ApiFailure extends Error {
  /** `status` is absent when no answer came. `code` is the API's name for the error. */
  constructor(
    message: string,
    readonly status?: number,
    readonly code?: string,
  ) {
    super(message);
  }

  /** The request itself is at fault, so asking again at once cannot help. */
  get isRefusal(): boolean {
    return this.status !== undefined && this.status >= 400 && this.status < 500;
  }
}

export interface Outcome<Reply> {
  data?: Reply;
  error?: unknown;
  response: Response;
}

/** The reply's body, or an `ApiFailure` in words that a visitor can read. */
export async function bodyOf<Reply>(
  request: Promise<Outcome<Reply>>,
  server = "The indexer",
): Promise<Reply> {
  const { data, error, response } = await request.catch(() => {
    throw new ApiFailure(`${server} did not answer.`);
  });
  if (data !== undefined) return printableJson(data);
  // A proxy in front of the server sends errors in a form of its own.
  const detail = (printableJson(error) as { error?: { name?: string; message?: string } } | undefined)?.error;
  const message = detail?.message ?? `${server} answered with status ${response.status}.`;
  throw new ApiFailure(message, response.status, detail?.name);
}
