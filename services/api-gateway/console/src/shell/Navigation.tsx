import { Activity, Box, Camera, CircleDollarSign, Cpu, Inbox, LogOut, Moon, Sun, Workflow } from "lucide-react";
import { Link, useLocation } from "wouter";
import { Badge, IconButton, setTheme, useCaller, useTheme } from "../ui/index.js";
import { signOut } from "./session.js";

const places = [
  ["/runs", "Runs", Activity],
  ["/approvals", "Approvals", Inbox],
  ["/workflows", "Workflows", Workflow],
  ["/workers", "Workers", Cpu],
  ["/sandboxes", "Sandboxes", Box],
  ["/snapshots", "Snapshots", Camera],
  ["/spend", "Spend", CircleDollarSign],
] as const;

export function Brand() {
  return (
    <span className="brand row">
      <img src={`${import.meta.env.BASE_URL}icon.svg`} alt="" width={22} height={22} />
      <span>runmesh</span>
    </span>
  );
}

/** `pending` counts approvals, of which there may be `more`. */
export function Navigation({ pending, more }: { pending: number; more: boolean }) {
  const [path] = useLocation();
  const { name, role, tenant } = useCaller();
  const other = useTheme() === "dark" ? "light" : "dark";
  return (
    <header className="sidebar">
      <Brand />
      <nav aria-label="Pages">
        {places.map(([href, label, Icon]) => (
          <Link key={href} href={href} title={label} aria-current={path.startsWith(href) ? "page" : undefined}>
            <Icon size={16} aria-hidden />
            <span className="grow place">{label}</span>
            {href === "/approvals" && pending > 0 && <Badge tone="warning">{more ? `${pending}+` : pending}</Badge>}
          </Link>
        ))}
      </nav>
      <div className="account">
        <div className="grow who" title={`${name}, ${role} in the tenant ${tenant}`}>
          <div className="truncate">{name}</div>
          <div className="truncate faint small">
            {tenant} · {role}
          </div>
        </div>
        <IconButton
          icon={other === "dark" ? Moon : Sun}
          label={`Use the ${other} theme`}
          onClick={() => setTheme(other)}
        />
        <IconButton icon={LogOut} label="Sign out" onClick={() => signOut()} />
      </div>
    </header>
  );
}
