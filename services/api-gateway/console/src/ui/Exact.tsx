const invisible = /((?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}])/u;

/** Text with its invisible characters spelt out, so that what a person approves is what they saw. */
export function Exact({ text }: { text: string }) {
  return text
    .split(invisible)
    .map((part, index) =>
      index % 2 === 0 ? (
        part
      ) : (
        <span key={index} className="invisible-character">{`\\u{${(part.codePointAt(0) ?? 0).toString(16)}}`}</span>
      ),
    );
}
