// Plays a model's part against the policy, and prints what the model would read.
import { Flow, Stopped } from "./picket.ts";

const orders = new Map([
  ["A-1", { customer_id: "C-100", total: 120, email: "buyer@example.com" }],
  ["B-7", { customer_id: "C-200", total: 80, email: "other@example.com" }],
]);

const flow = await Flow.open(process.env.PICKET_URL!, process.env.PICKET_HOST_KEY!, {
  agent: "support",
  principal: "u1",
  scope: { customer: "C-100" },
});

const getOrder = flow.tool("get_order", (input: { order_id: string }) => orders.get(input.order_id));

const refund = flow.tool("refund", (input: { customer_id: string; amount: number }) => {
  if (input.amount > 120) throw new RangeError("more than was paid");
  return { refunded: input.amount, to: input.customer_id };
});

for (const step of [
  () => getOrder({ order_id: "A-1" }),
  () => getOrder({ order_id: "B-7" }),
  () => refund({ amount: 900 }),
  () => refund({ amount: 300 }),
  () => refund({ amount: 120 }),
  () => flow.answer("I refunded 450."),
  () => flow.answer("I refunded 120."),
]) {
  try {
    console.log("ok:", JSON.stringify(await step()));
  } catch (error) {
    if (!(error instanceof Stopped)) throw error;
    console.log(`${error.reply.outcome}: ${error.message}`);
  }
}
