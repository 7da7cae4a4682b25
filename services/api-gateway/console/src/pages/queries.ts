import type { Query } from "runmesh/react";
import type { Workflow } from "runmesh/web";

export const listWorkflows: Query<Workflow[]> = (mesh, signal) => all(mesh.workflows({ signal }));

export async function all<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

/** Fetches every page of a raw listing. */
export async function allPages<Reply extends { nextPageToken: string }>(
  fetch: (page: { pageToken: string; pageSize: number }) => Promise<Reply>,
): Promise<Reply[]> {
  const replies: Reply[] = [];
  do replies.push(await fetch({ pageToken: replies.at(-1)?.nextPageToken ?? "", pageSize: 1000 }));
  while (replies.at(-1)?.nextPageToken);
  return replies;
}
