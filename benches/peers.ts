// Times a peer's batched float32 inverse in the page, from host memory to host memory.
import { defaultDevice, init, numpy } from "@jax-js/jax";
import { inverse, Matrix } from "ml-matrix";

type Peer = "wasm" | "webgpu" | "ml-matrix";

/** Gives the first column of the first inverse. */
async function invert(peer: Peer, entries: Float32Array, batch: number, n: number): Promise<number[]> {
  if (peer === "ml-matrix") {
    const inverses: Matrix[] = [];
    for (let start = 0; start < entries.length; start += n * n) {
      inverses.push(inverse(Matrix.from1DArray(n, n, entries.subarray(start, start + n * n))));
    }
    return inverses[0].getColumn(0);
  }
  defaultDevice(peer);
  const all: Float32Array = await numpy.linalg.inv(numpy.array(entries, { shape: [batch, n, n], device: peer })).data();
  return Array.from({ length: n }, (_, row: number): number => all[row * n]);
}

/** The median of five, in milliseconds, after one round to compile and warm up. */
async function timePeer(peer: Peer, batch: number, n: number): Promise<number> {
  await init("wasm", "webgpu");
  const entries: Float32Array = new Float32Array(batch * n * n).map((): number => 2 * Math.random() - 1);
  const times: number[] = [];
  while (times.length < 6) {
    const start: number = performance.now();
    const column: number[] = await invert(peer, entries, batch, n);
    times.push(performance.now() - start);
    const corner: number = column.reduce((sum: number, value: number, k: number): number => sum + value * entries[k], 0);
    if (!(Math.abs(corner - 1) < 0.05)) throw new Error(`${peer} gives (A·X)[0,0] = ${corner}`);
  }
  return times.slice(1).sort((a: number, b: number): number => a - b)[2];
}

Object.assign(globalThis, { timePeer });
