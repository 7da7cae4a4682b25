// Sequences: of messages, of pages, and of values that are pushed.

import { childOf } from "./abort.js";

/** Yields a stream's messages, and cancels the call if the caller leaves early, which Connect does not. */
export async function* receive<T>(
  signal: AbortSignal | undefined,
  open: (signal: AbortSignal) => AsyncIterable<T>,
): AsyncGenerator<T> {
  const call = childOf(signal);
  try {
    yield* open(call.signal);
  } finally {
    call.abort();
  }
}

/** Yields the replies of a paged list, and fetches a page only when the caller reaches it. */
export async function* pages<Page extends { nextPageToken: string }>(
  fetch: (pageToken: string) => Promise<Page>,
): AsyncGenerator<Page> {
  let token = "";
  do {
    const page = await fetch(token);
    yield page;
    token = page.nextPageToken;
  } while (token);
}

/** Values from one producer to one consumer. */
export class Queue<T> implements AsyncIterable<T> {
  #items: T[] = [];
  #ended = false;
  #waiting: (() => void)[] = [];

  push(item: T): void {
    if (this.#ended) return;
    this.#items.push(item);
    this.#wake();
  }

  /** The consumer still gets what was pushed. */
  end(): void {
    this.#ended = true;
    this.#wake();
  }

  /** Waits until the consumer is fewer than `limit` values behind, or the queue has ended. */
  async room(limit: number): Promise<void> {
    while (this.#items.length >= limit && !this.#ended) await this.#change();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<T> {
    while (this.#items.length > 0 || !this.#ended) {
      if (this.#items.length === 0) await this.#change();
      const items = this.#items.splice(0);
      this.#wake();
      yield* items;
    }
  }

  #change(): Promise<void> {
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  #wake(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}
