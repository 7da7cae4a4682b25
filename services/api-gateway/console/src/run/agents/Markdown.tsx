import { memo } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";

// Parsing is repeated for each piece that streams in, and some inputs take it quadratic time.
const longestParsed = 20_000;
const plugins = [remarkGfm];

const components: Components = {
  // To fetch an image would tell its host whatever a model had put in the URL.
  img: ({ alt, src }) => <span className="muted">[image: {[alt, src].filter(Boolean).join(", ")}]</span>,
  a: ({ href = "", children }) =>
    /^https?:\/\//i.test(href) ? (
      <a href={href} title={href} target="_blank" rel="noopener noreferrer">
        {children}
      </a>
    ) : (
      children
    ),
};

/** What a model wrote. HTML in it is shown as the text that it is. */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  if (/^\s*(\{\s*"|\[\s*[{"])/.test(text)) return <pre className="code">{text}</pre>;
  if (text.length > longestParsed) return <p className="prose">{text}</p>;
  return (
    <div className="markdown">
      <ReactMarkdown remarkPlugins={plugins} components={components}>
        {text}
      </ReactMarkdown>
    </div>
  );
});
