version: 1
axes:
  customer: {}
tools:
  refund:
    input:
      type: object
      properties: {customer_id: {type: string}, amount: {type: number}}
      required: [customer_id, amount]
    claims: {customer: customer_id}
    guards:
      auth: [{use: rule, allow: "input.amount <= 500", message: Refunds stop at 500.}]
  close_account:
    claims: {customer: customer_id}
    guards:
      admission: [{use: custom, name: on-duty}]
      input: [{use: custom, name: no-shouting}]
      auth: [{use: custom, name: not-frozen}]
agents:
  support:
    binds: [customer]
    tools: [refund, close_account]
  triage:
    guards:
      validation: [{use: custom, name: polite}]
