import { button, expect, test } from "./support/fixtures.ts";

test("queued messages are cancelled, edited and moved, and then run in the order shown", async ({ page, chat }) => {
  await chat.begin();
  await chat.occupy();
  for (const text of ["one", "two", "three", "four"]) await chat.sendAs("Queue", text);
  await button(chat.turn("one"), "Cancel").click();
  await expect(chat.turn("one")).toContainText("Queued message cancelled.");
  await button(chat.turn("four"), "Move up").click();
  await expect(chat.prompts).toHaveText(["/sleep 1h", "one", "two", "four", "three"]);
  await button(chat.turn("two"), "Move down").click();
  await button(chat.turn("three"), "Edit").click();
  await page.getByLabel("New text").fill("third");
  await button(page, "Save").click();
  const order = ["/sleep 1h", "one", "four", "two", "third"];
  await expect(chat.prompts).toHaveText(order);

  await button(page, "Stop").click();
  await expect(chat.turns).toHaveText([/Stopped/, /cancelled/, /echo: four/, /echo: two/, /echo: third/]);
  await page.reload();
  await expect(chat.prompts).toHaveText(order);
});

test("an edit that comes too late keeps its text", async ({ page, chat }) => {
  await chat.begin();
  await chat.occupy();
  await chat.sendAs("Queue", "old");
  await button(chat.turn("old"), "Edit").click();
  await page.getByLabel("New text").fill("new");
  await button(page, "Stop").click();
  await expect(chat.transcript).toContainText("echo: old");
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("cannot be changed");
  await button(page, "Send as a new message").click();
  await expect(chat.turn("new")).toContainText("echo: new");
});

test.describe("with requests held back", () => {
  test.use({ serviceWorkers: "block" });

  test("a Cancel that loses the race points to Stop", async ({ page, chat }) => {
    await chat.begin();
    await chat.occupy();
    await chat.sendAs("Queue", "/hang");
    await page.route("**/cancel", async (route) => {
      await button(page, "Stop").click();
      await expect(chat.turn("/hang")).toContainText("Thinking");
      await route.continue();
    });
    await button(chat.turn("/hang"), "Cancel").click();
    await expect(chat.notices).toContainText("Message is already being processed. Use Stop on the thinking bubble instead.");
  });
});

test("the send button reads Send, Steer or Queue, and a steer goes into the turn", async ({ page, chat }) => {
  await chat.begin();
  await expect(chat.sendButton).toHaveText("Send");
  await chat.send("/ask");
  await expect(page.getByText("Waiting for your answer")).toBeVisible();
  await expect(chat.sendButton).toHaveText("Queue");
  await button(page, "Stop").click();
  await expect(chat.sendButton).toHaveText("Send");

  await chat.occupy();
  await expect(chat.sendButton).toHaveText("Steer");
  await chat.sendAs("Queue", "promoted");
  await chat.send("steered");
  await expect(chat.turns).toHaveText([/Withdrawn/, /Thinking/, /^steered.*Steered into the turn above/, /^promoted.*Queued/]);
  await button(page, "Steer into the running turn").click();
  await expect(chat.turn("promoted")).toContainText("Steered into the turn above");
});

test("a steer that was stopped with its turn is resent once, on every device", async ({ page, chat, device }) => {
  const id = await chat.begin();
  const other = await device();
  await other.visit(`/c/${id}`);
  await chat.occupy();
  await chat.send("and this");
  await expect(chat.turn("and this")).toContainText("Steered into");
  await button(page, "Stop").click();
  await expect(chat.turn("and this")).toContainText("Stopped with the turn — not answered.");
  await button(page, "Resend").click();
  await expect(button(other.page, "Resent")).toBeDisabled();
  await expect(other.turns.last()).toContainText("echo: and this");
});

test("Kill session fails the turn and its steer, and the next message runs", async ({ chat }) => {
  await chat.begin();
  await chat.occupy();
  await chat.send("and this");
  await expect(chat.turn("and this")).toContainText("Steered into");
  await chat.choose("☠️ Kill session");
  await button(chat.dialog, "Kill session").click();
  await expect(chat.turn("/sleep 1h")).toContainText("Error code: relay.session_killed.");
  await expect(chat.turn("and this")).toContainText("Steered into the turn above, which failed — not answered.");
  await chat.send("again");
  await expect(chat.turn("again")).toContainText("echo: again");
});

test("a message can be refused while busy without being lost, or can interrupt", async ({ page, chat }) => {
  await chat.begin();
  await chat.occupy();
  await chat.sendAs("Only if idle", "polite");
  await expect(chat.turn("polite")).toContainText("Not sent. The conversation is busy");
  await chat.sendAs("Interrupt", "urgent");
  await expect(chat.turns).toHaveText([/Stopped/, /echo: urgent/, /Not sent/]);
  await button(page, "Try again").click();
  await expect(chat.turn("polite")).toContainText("echo: polite");
});

test("Stop keeps the partial reply, and can pause the queue", async ({ page, chat }) => {
  await chat.begin();
  await chat.send("/stream 100000 50ms");
  await expect(chat.turns.first()).toContainText(/\d{19} \d{19}/);
  await chat.sendAs("Queue", "next");
  await button(page, "Other ways to stop").click();
  await page.getByRole("button", { name: "Stop and pause the queue" }).click();
  await expect(chat.turns).toHaveText([/\d{19} \d{19}.*Stopped/, /Parked\. This conversation is paused\./]);
  await button(page, "Resume").click();
  await expect(chat.turn("next")).toContainText("echo: next");
});

test("the menu counts the queue live, and empties it after asking", async ({ page, chat, server }) => {
  await chat.begin();
  await chat.occupy();
  await chat.sendAs("Queue", "pending");
  await button(page, "Menu").click();
  await expect(page.getByText("pending=1, processing=1, parked=0")).toBeVisible();
  const other = await server.converse();
  await server.client.api.PATCH("/v1/conversations/{id}", { params: { path: { id: other } }, body: { paused: true } });
  await server.client.send(other, "parked");
  await expect(page.getByText("pending=1, processing=1, parked=1")).toBeVisible();

  await button(page, "🚮 Empty queue").click();
  await expect(chat.dialog).toContainText("Drop all queue rows in pending, processing, and parked states?");
  await expect(chat.dialog).toContainText("This is a local maintenance action and cannot be undone.");
  await button(chat.dialog, "Cancel").click();
  const empty = async () => {
    await chat.choose("🚮 Empty queue");
    await button(chat.dialog, "Empty queue").click();
  };
  await empty();
  await expect(chat.notices).toContainText("Queue emptied: dropped 3 rows.");
  await expect(chat.turns).toHaveText([/dropped from the queue/, /Cancelled because the queue was emptied/]);
  await empty();
  await expect(chat.notices).toContainText("Queue is already empty.");
  await server.stop();
  await empty();
  await expect(chat.notices).toContainText("Failed to empty queue: The relay cannot be reached.");
});

test("pausing the relay or the conversation parks messages and says why", async ({ chat }) => {
  await chat.begin();
  await chat.choose("Pause relay");
  await expect(chat.notices).toContainText("paused");
  await chat.send("held");
  await expect(chat.turn("held")).toContainText("Parked. The relay is paused.");
  await chat.choose("Pause conversation");
  await expect(chat.turn("held")).toContainText("Parked. This conversation is paused.");
  await chat.choose("Resume relay");
  await chat.choose("Resume conversation");
  await expect(chat.turn("held")).toContainText("echo: held");
});

test("a queue longer than a page still shows the running turn", async ({ page, chat, server }) => {
  const id = await server.converse();
  const texts = ["/hang", ...Array.from({ length: 75 }, (_, n) => `task ${n}`)];
  for (const text of texts) await server.client.send(id, text);
  await chat.visit(`/c/${id}`);
  await expect(chat.prompts).toHaveText(texts);
  await expect(button(page, "Stop")).toBeEnabled();
});

test.describe("with one slot", () => {
  test.use({ environment: { OAR_CONCURRENCY: "1" } });

  test("a message says that it waits for a slot", async ({ chat, server }) => {
    const other = await server.converse();
    await server.client.send(other, "/sleep 1h");
    await expect.poll(() => server.conversation(other)).toMatchObject({ busy: true });
    await chat.begin();
    await chat.send("me too");
    await expect(chat.turn("me too")).toContainText("Waiting for a free slot");
  });
});

test("a steer that the agent has not taken can be cancelled", async ({ chat }) => {
  await chat.begin();
  await chat.send("/hang");
  await expect(chat.sendButton).toHaveText("Steer");
  await chat.send("never mind");
  await expect(chat.turn("never mind")).toContainText("With the agent, waiting to steer");
  await expect(chat.turn("never mind").getByRole("button")).toHaveText(["Cancel"]);
  await button(chat.turn("never mind"), "Cancel").click();
  await expect(chat.turn("never mind")).toContainText("Queued message cancelled.");
});

test("a message that waited to steer is an ordinary one once that turn has ended", async ({ page, chat }) => {
  await chat.begin();
  await chat.send("/ask");
  await expect(page.getByText("Waiting for your answer")).toBeVisible();
  for (const text of ["/hang", "later"]) await chat.send(text);
  await expect(chat.turn("later")).toContainText("Waiting to steer");
  await button(page, "Stop").click();
  await expect(chat.turn("/hang")).toContainText("Thinking");
  await expect(chat.turn("later")).toContainText("Queued");
});

test.describe("with room for two agents", () => {
  test.use({ environment: { OAR_CONCURRENCY: "1", OAR_MAX_AGENTS: "2" } });

  test("a message says that it waits for an agent, and runs once a card is answered", async ({ page, chat, server }) => {
    const first = await server.converse();
    await server.ask(first, "/ask");
    await server.ask(await server.converse(), "/ask");
    const id = await chat.begin();
    await chat.send("me too");
    await expect(chat.turn("me too")).toContainText(/OAR_MAX_AGENTS.*Answering a card/);
    await chat.visit(`/c/${first}`);
    await page.getByText("Upstream").click();
    await button(page, "Answer").click();
    await chat.visit(`/c/${id}`);
    await expect(chat.turn("me too")).toContainText("echo: me too");
  });
});
