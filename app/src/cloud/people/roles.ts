export const ROLES = [
  {
    value: "viewer",
    scope: "read",
    label: "Viewer",
    detail: "Sees jobs, logs, outputs, volumes and billing.",
  },
  {
    value: "member",
    scope: "run",
    label: "Member",
    detail: "Also starts and stops any of the team’s jobs, and so can read its secrets.",
  },
  {
    value: "admin",
    scope: "admin",
    label: "Admin",
    detail: "Also manages people, keys, secrets, webhooks and card payments.",
  },
] as const;
