/** Returns the primes from `start` up to, but not including, `end`. */
export function primesBetween(start: number, end: number): number[] {
  const primes = [];
  for (let n = Math.max(start, 2); n < end; n++) {
    let divisor = 2;
    while (divisor * divisor <= n && n % divisor !== 0) divisor++;
    if (divisor * divisor > n) primes.push(n);
  }
  return primes;
}
