version: 1
axes:
  customer: {}

tools:
  list_invoices:
    description: List the customer's invoices.
    read_only: true
    input:
      type: object
      properties: {customer_id: {type: string}}
      required: [customer_id]
    claims: {customer: {pin: customer_id}} # filled in from the flow
  get_invoice:
    description: Read one invoice.
    read_only: true
    input:
      type: object
      properties: {invoice_id: {type: string}}
      required: [invoice_id]
    claims: {customer: {result: customer_id}} # anyone else's invoice is withheld

agents:
  billing:
    binds: [customer]
    tools: [list_invoices, get_invoice]
    run: {instructions: Answer the customer's questions about their invoices. Be brief., max_turns: 10}
    guardrails: {grounding: tools, max_tool_calls: 8}
    guards:
      validation: [{use: provenance}] # every figure must come from a result

models:
  default: {api: openai, url: "${MODEL_URL}", model: "${MODEL}"}
