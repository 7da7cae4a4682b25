// One watch across runs for all the hooks of a client, since a browser opens only six connections to a server.

import type { Client } from "../client.js";
import { type EventPattern, matches } from "../events.js";

export interface Subscriber {
  types: readonly EventPattern[];
  /** Keeps the events of the workflow with this name. */
  workflow?: string;
  /** Is called for each such event, and when the server is lost or back. */
  changed: () => void;
}

class Changes {
  readonly #subscribers = new Set<Subscriber>();
  #filter = "";
  #watch?: AbortController;
  /** Whether the watch was refused, as it is to a run token. The next change of subscribers tries again. */
  refused = false;

  constructor(private readonly client: Client) {}

  /** The result unsubscribes. */
  subscribe(subscriber: Subscriber): () => void {
    this.#subscribers.add(subscriber);
    queueMicrotask(this.#fit);
    return () => {
      this.#subscribers.delete(subscriber);
      queueMicrotask(this.#fit);
    };
  }

  // Makes the watch ask for just what the subscribers want.
  readonly #fit = () => {
    const all = [...this.#subscribers];
    const types = [...new Set(all.flatMap(({ types }) => types))].sort();
    const workflow = all.every(({ workflow }) => workflow === all[0]?.workflow) ? all[0]?.workflow : undefined;
    const filter = JSON.stringify([types, workflow]);
    if (filter === this.#filter && !this.refused) return;
    this.#filter = filter;
    this.#watch?.abort();
    this.refused = false;
    if (types.length === 0) return;

    const { signal } = (this.#watch = new AbortController());
    const tellAll = () => this.#subscribers.forEach(({ changed }) => changed());
    this.client
      .watch({ types, workflow, signal, onConnection: tellAll })
      .on("*", (event) => {
        for (const { types, workflow = event.workflow, changed } of this.#subscribers) {
          if (workflow === event.workflow && types.some((type) => matches(type, event.type))) changed();
        }
      })
      .done()
      .catch(() => {
        if (signal.aborted) return;
        this.refused = true;
        tellAll();
      });
  };
}

const byClient = new WeakMap<Client, Changes>();

export function changesOf(client: Client): Changes {
  const changes = byClient.get(client) ?? new Changes(client);
  byClient.set(client, changes);
  return changes;
}
