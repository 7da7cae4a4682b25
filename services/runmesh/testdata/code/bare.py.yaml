name: bare
steps:
  - id: main
    code:
      language: python
      bundle: |
        import json, os, socket
        def ask(token, name):
            lines = socket.create_connection(os.environ["RUNMESH_SOCKET"].split(":")).makefile("rw")
            print(token, json.dumps({"ask": 1, "step": {"id": name, "log": name}}), sep="\n", file=lines, flush=True)
            try:
                return lines, lines.readline()
            except ConnectionResetError:
                return lines, ""
        token = os.environ["RUNMESH_SOCKET_TOKEN"]
        _, heard = ask(token.lower(), "wrong")
        lines, reply = ask(token, "right")
        print(json.dumps({"return": [heard, reply]}), file=lines, flush=True)
        lines.read()
output: ${{ steps.main }}
