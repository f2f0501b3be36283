version: 1
axes: # unrelated: a tenant spans regions, and a region holds many tenants
  tenant: {}
  region: {}

tools:
  list_servers:
    description: List a tenant's servers in one region.
    read_only: true
    input:
      type: object
      properties: {tenant: {type: string}, region: {type: string}}
      required: [tenant, region]
    claims: {tenant: {pin: tenant}, region: {pin: region}}

agents:
  auditor: # has no tools of its own
    binds: [tenant, region]
    read_only: true
    delegates: [inspector]
    guardrails: {grounding: tools, max_tool_calls: 20}
    guards: {validation: [{use: provenance}]}
  inspector:
    binds: [tenant, region]
    tools: [list_servers]
    answer: {type: array, items: {type: string}}
    guards: {validation: [{use: provenance}]}
