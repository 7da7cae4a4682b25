import {
  Bot,
  Box,
  Braces,
  CodeXml,
  Ellipsis,
  GitBranch,
  Hourglass,
  Layers,
  ListOrdered,
  type LucideIcon,
  Megaphone,
  OctagonAlert,
  Radio,
  Repeat,
  ScrollText,
  Split,
  SquareFunction,
  Tag,
  Terminal,
  UserCheck,
  Workflow,
  Wrench,
} from "lucide-react";

const icons: Record<string, LucideIcon> = {
  agent: Bot,
  approval: UserCheck,
  branch: GitBranch,
  code: CodeXml,
  command: Terminal,
  earlier: Ellipsis,
  emit: Megaphone,
  fail: OctagonAlert,
  log: ScrollText,
  loop: Repeat,
  map: Layers,
  metadata: Tag,
  parallel: Split,
  run: Terminal,
  sequence: ListOrdered,
  set: Braces,
  sleep: Hourglass,
  task: SquareFunction,
  tool: Wrench,
  wait: Radio,
  workflow: Workflow,
};

export function KindIcon({ kind }: { kind: string }) {
  const Icon = icons[kind] ?? Box;
  return <Icon size={14} aria-hidden />;
}
