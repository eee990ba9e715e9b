// A file's stay on the server. The page holds on to the file, so the copy there can be deleted at
// any time and sent again when it is needed.

import { Problem, call, discard } from "./api.js";

const SMALL_BYTES = 2 ** 23; // cheap to hold in memory, and to send again

const percentEncoded = (character) => `%${character.charCodeAt().toString(16)}`;

export class Upload {
  #content = null;
  #stored = null;
  #id = null;
  #sending = null;

  /** `url` is where an example came from. `earlier` is an upload of the same file. */
  constructor(file, options, { url, earlier } = {}) {
    const query = new URLSearchParams();
    for (const [name, values] of Object.entries(options)) {
      for (const value of [values].flat()) query.append(name, value);
    }
    this.path = `v1/datasets${query.size ? "?" : ""}${query}`;
    this.file = file;
    this.url = url;
    this.isSmall = file.size <= SMALL_BYTES;
    // A browser refuses to read a file again once it has been saved over.
    this.#content = earlier?.#content ?? (this.isSmall ? file.arrayBuffer() : file);
  }

  /** The dataset's description, once the server has it. */
  stored() {
    this.#stored ??= this.#send((this.#sending = new AbortController()).signal);
    return this.#stored;
  }

  get isStored() {
    return this.#id !== null;
  }

  /** Deletes the server's copy. */
  release() {
    if (this.#id) discard(`v1/datasets/${this.#id}`);
    this.#sending?.abort();
    this.#id = this.#stored = this.#sending = null;
  }

  async #send(released) {
    try {
      const body = await this.#readable();
      // A small upload is let finish: cut short, it might be stored under an id that nobody knows.
      const signal = this.isSmall ? undefined : released;
      const name = encodeURIComponent(this.file.name).replace(/['()*]/g, percentEncoded);
      const headers = { "Content-Disposition": `attachment; filename*=UTF-8''${name}` };
      const response = await call(this.path, { method: "POST", headers, body, signal });
      const dataset = await response.json();
      if (released.aborted) discard(`v1/datasets/${dataset.id}`);
      released.throwIfAborted();
      this.#id = dataset.id;
      return dataset;
    } catch (error) {
      released.throwIfAborted();
      this.#stored = null;
      throw Object.assign(error, { isOfUpload: true });
    }
  }

  async #readable() {
    try {
      if (!this.isSmall) await this.file.slice(0, 1).arrayBuffer();
      return await this.#content;
    } catch {
      const detail = "This cannot be read: it is a folder, or has changed since. Choose the file.";
      throw new Problem({ detail });
    }
  }
}
