# A Picket policy. `picket check` reports mistakes, and a running mesh applies changes as you save.
version: 1

# What a flow can be bound to. Your code chooses the value, and the model cannot change it.
axes:
  customer: {}

tools:
  list_orders:
    description: List the customer's orders.
    read_only: true
    input:
      type: object
      properties: {customer_id: {type: string}}
      required: [customer_id]
    # The model never sees this field: it is filled in from the flow.
    claims: {customer: {pin: customer_id}}
    # With no `run`, a Go worker serves the tool, or you run it yourself after a check.
    # run: {http: {method: GET, url: "http://127.0.0.1:9000/customers/{customer_id}/orders"}}

  refund:
    description: Refund an amount to the customer.
    input:
      type: object
      properties: {customer_id: {type: string}, amount: {type: number, exclusiveMinimum: 0}}
      required: [customer_id, amount]
    # A call that names any other customer is refused.
    claims: {customer: customer_id}
    guards:
      auth:
        - {use: rule, name: refund-limit, allow: "input.amount <= 500", message: Refunds stop at 500.}
        - {use: approval, when: "input.amount > 200", approvers: [admin]}

# Guards for many tools at once.
rules:
  - tools: ["*"]
    guards:
      input: [{use: secrets}]
      output: [{use: secrets}]

agents:
  support:
    binds: [customer] # its flows cannot open without one
    tools: [list_orders, refund]
    guardrails: {grounding: tools, max_tool_calls: 12}
    # To have Picket run the agent, for `picket ask`, uncomment this and the model below.
    # run: {instructions: You help one customer with their orders.}

# models:
#   default: {api: openai, url: "http://127.0.0.1:11434/v1", model: qwen3}
