name: bare
steps:
  - id: main
    code:
      language: typescript
      bundle: |
        const { RUNMESH_SOCKET: address, RUNMESH_SOCKET_TOKEN: token } = process.env;
        const open = (token, name) => {
          const socket = require("node:net").connect(address.split(":")[1], address.split(":")[0]);
          socket.write(`${token}\n{"ask": 1, "step": {"id": "${name}", "log": "${name}"}}\n`);
          return socket;
        };
        let heard = "";
        open(token.toLowerCase(), "wrong").on("data", (data) => (heard += data)).on("error", () => {}).on("close", () => {
          const socket = open(token, "right").once("data", (reply) => socket.write(JSON.stringify({ return: [heard, `${reply}`] }) + "\n"));
        });
output: ${{ steps.main }}
