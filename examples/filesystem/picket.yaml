# The official filesystem server, confined to the folder that a flow is bound to.
version: 1
axes:
  dir: {match: path}

mcp_servers:
  files:
    command: [npx, -y, "@modelcontextprotocol/server-filesystem@2026.8.31", "${FOLDER}"]

tools:
  list_directory:
    description: List a folder. Give its absolute path.
    read_only: true
    input: {properties: {path: {type: string}}, required: [path], additionalProperties: false}
    claims: {dir: path}
    run: {mcp: {server: files}}
  read_text_file:
    description: Read a text file. Give its absolute path.
    read_only: true
    input: {properties: {path: {type: string}}, required: [path], additionalProperties: false}
    claims: {dir: path}
    run: {mcp: {server: files}}
  read_multiple_files:
    description: Read several text files. Give their absolute paths.
    read_only: true
    input: {properties: {paths: {type: array, items: {type: string}}}, required: [paths], additionalProperties: false}
    claims: {dir: "paths[]"}
    run: {mcp: {server: files}}
  write_file:
    description: Create or overwrite a text file. Give its absolute path.
    input: {properties: {path: {type: string}, content: {type: string}}, required: [path, content], additionalProperties: false}
    claims: {dir: path}
    run: {mcp: {server: files}}
  move_file:
    description: Move or rename a file. Give absolute paths.
    input: {properties: {source: {type: string}, destination: {type: string}}, required: [source, destination], additionalProperties: false}
    claims: {dir: [source, destination]}
    run: {mcp: {server: files}}

rules:
  - tools: ["*"]
    guards:
      input: [{use: secrets}]
      output: [{use: secrets, action: mask}]

agents:
  assistant:
    binds: [dir]
    tools: ["*"]
    guards:
      output: [{use: secrets}]
