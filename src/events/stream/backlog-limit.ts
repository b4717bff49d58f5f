/** A stream with a backlog of at most this size is never closed because of `maxBytes`. */
const MIN_BACKLOG_BYTES = 16 * 1024;

/** Limits the total unread bytes of all watchers. */
export class BacklogLimit {
  private readonly bytesByStream = new Map<object, number>();
  private totalBytes = 0;

  constructor(private readonly maxBytes: number) {}

  /**
   * Records the backlog of `stream`. Returns false if the total exceeds `maxBytes` and `bytes`
   * exceeds an equal share of it.
   */
  updateBacklog(stream: object, bytes: number): boolean {
    this.totalBytes += bytes - (this.bytesByStream.get(stream) ?? 0);
    if (bytes > 0) this.bytesByStream.set(stream, bytes);
    else this.bytesByStream.delete(stream);
    if (this.totalBytes <= this.maxBytes) return true;
    return bytes <= Math.max(MIN_BACKLOG_BYTES, this.maxBytes / this.bytesByStream.size);
  }
}
