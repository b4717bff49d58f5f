import { Transform, type Readable } from 'node:stream';
import { Problem } from '../../common/problem.js';

/**
 * Bounds the bytes of the request bodies that are partly received. Past `maxBytes` the oldest upload
 * fails, not the newest, so that clients which stall mid-body cannot lock others out.
 */
export class UploadLimit {
  /** In order of the first byte. */
  private readonly bytesByUpload = new Map<Transform, number>();
  private totalBytes = 0;

  constructor(private readonly maxBytes: number) {}

  /** Returns a stream of the same bytes, which fails with `overloaded` if the upload is evicted. */
  trackUpload(body: Readable): Readable {
    const upload = new Transform({
      transform: (chunk: Buffer, _encoding, done) => {
        this.addBytes(upload, chunk.length);
        done(null, chunk);
      },
    });
    // The parser stops listening once it has rejected a body as too large.
    upload.on('error', () => body.resume());
    upload.once('close', () => this.releaseUpload(upload));
    body.once('error', (error) => upload.destroy(error));
    body.once('close', () => this.releaseUpload(upload));
    return body.pipe(upload);
  }

  private addBytes(upload: Transform, byteCount: number): void {
    this.bytesByUpload.set(upload, (this.bytesByUpload.get(upload) ?? 0) + byteCount);
    this.totalBytes += byteCount;
    for (const oldest of this.bytesByUpload.keys()) {
      if (this.totalBytes <= this.maxBytes) break;
      this.releaseUpload(oldest);
      const detail = `Concurrent request bodies exceed ${this.maxBytes} bytes. Retry in 1 second.`;
      oldest.destroy(new Problem('overloaded', detail, { retryAfterSeconds: 1 }));
    }
  }

  private releaseUpload(upload: Transform): void {
    this.totalBytes -= this.bytesByUpload.get(upload) ?? 0;
    this.bytesByUpload.delete(upload);
  }
}
