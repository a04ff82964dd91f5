// Asks the server at the given URL for filters with OPA's TypeScript SDK, and prints them as JSON.
const { OPAClient } = require("@open-policy-agent/opa");

async function main() {
  const client = new OPAClient(process.argv[2]);
  const ada = { user: "ada" };
  const tableMappings = { docs: { $self: "files", owner: "author" } };
  const prisma = await client.getFilters("docs/visible", ada, "docs");
  const failure = (error) => error.data$?.code ?? error.message;
  return {
    sql: await client.getFilters("docs/visible", ada, { target: "postgresql" }),
    mapped: await client.getFilters("docs/visible", ada, { target: "mysql", tableMappings }),
    ucast: await client.getFilters("docs/visible", ada, { target: "ucastALL" }),
    prisma: prisma.query,
    masked: prisma.mask({ owner: "ada", salary: 100 }),
    several: await client.getMultipleFilters("docs/visible", ada, {
      targets: ["sqlserver", "ucastPrisma"],
    }),
    everything: await client.getFilters("docs/visible", { user: "root" }, { target: "sqlite" }),
    nothing: await client.getFilters("docs/visible", {}, { target: "sqlite" }).catch(failure),
    refused: await client.getFilters("docs/lowered", ada, { target: "mysql" }).catch(failure),
  };
}

main().then((answers) => console.log(JSON.stringify(answers)));
