/** `crypto.randomUUID` is missing from a page that is served over plain HTTP. */
export function newIdempotencyKey(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** One form's keys. The same contents get the same key, so the cloud carries them out once. */
export class IdempotencyKeys {
  #byContents = new Map<string, string>();
  #answered = new Set<string>();

  keyFor(contents: unknown): string {
    const text = JSON.stringify([contents]);
    const key = this.#byContents.get(text) ?? newIdempotencyKey();
    this.#byContents.set(text, key);
    return key;
  }

  markAnswered(key: string) {
    this.#answered.add(key);
  }

  /** Lets what succeeded be done again on purpose. A request with no answer may have been carried out, so its key stays. */
  forgetAnswered() {
    for (const [text, key] of this.#byContents) if (this.#answered.delete(key)) this.#byContents.delete(text);
  }
}
