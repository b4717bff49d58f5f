import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { BacklogLimit } from '../../../src/events/stream/backlog-limit.js';
import { UploadLimit } from '../../../src/platform/http/upload-limit.js';

describe('UploadLimit', () => {
  async function startUpload(limit: UploadLimit, byteCount: number) {
    const body = new PassThrough();
    const result = buffer(limit.trackUpload(body)).then(
      ({ length }) => length,
      ({ code }: { code: string }) => code,
    );
    body.write(Buffer.alloc(byteCount));
    await nextTurn();
    return { finish: () => body.end() && result };
  }

  test('fails the oldest upload, so that a stalled upload does not block others', async () => {
    const limit = new UploadLimit(100);
    const [stalledUpload, activeUpload] = [
      await startUpload(limit, 60),
      await startUpload(limit, 60),
    ];
    expect([await stalledUpload.finish(), await activeUpload.finish()]).toEqual(['overloaded', 60]);
  });

  test('does not count a finished upload', async () => {
    const limit = new UploadLimit(100);
    const slowUpload = await startUpload(limit, 30);
    for (let count = 0; count < 3; count++) await (await startUpload(limit, 60)).finish();
    expect(await slowUpload.finish()).toBe(30);
  });
});

test('over the total backlog limit, only a stream that exceeds its share is closed', () => {
  const limit = new BacklogLimit(1_000_000);
  const [largeStream, smallStream] = [{}, {}];
  expect(limit.updateBacklog(largeStream, 900_000)).toBe(true);
  expect(limit.updateBacklog(smallStream, 200_000)).toBe(true);
  expect(limit.updateBacklog(largeStream, 900_001)).toBe(false);
  limit.updateBacklog(largeStream, 0);
  expect(limit.updateBacklog(smallStream, 900_000)).toBe(true);
});
