import { buildCard, buildSkill } from '../support/cards.js';
import { createPostgresDatabase, runSql, type TestDatabase } from '../support/databases.js';
import { Rollcall } from '../support/rollcall.js';

/** Each of these has a meaning in the text format of a Postgres array, or in JSON. */
const SPECIAL_TEXT = 'NULL, {"a\\b"} \n 🦜';

let database: TestDatabase;
let rollcall: Rollcall;
const runQuery = (text: string) => runSql(database.env.DATABASE_URL as string, text);
const readTerms = () => runQuery('SELECT "searchTerms" FROM cards ORDER BY "agentId"');
const search = async (text: string) => (await rollcall.admin.get(`/agents?q=${text}`)).body;

beforeAll(async () => {
  database = await createPostgresDatabase();
  rollcall = await Rollcall.start(database.env);
  const skills = [buildSkill('polish', { description: 'Polishes marble floors.' })];
  await rollcall.admin.register({
    card: buildCard('small', { description: SPECIAL_TEXT, skills }),
    probe: 'none',
    capabilities: ['masonry'],
    servedName: 'NULL',
    labels: { note: SPECIAL_TEXT },
  });
  await rollcall.admin.register({
    card: buildCard('large', { description: 'Carves marble.', padding: 'x'.repeat(40_000) }),
    probe: 'none',
  });
});
afterAll(async () => {
  await rollcall.stop();
  await database.remove();
});

test('a commit stores special characters unchanged', async () => {
  expect(
    await runQuery(`
      SELECT "servedName", labels, text::json ->> 'description' AS description
      FROM instances JOIN cards USING ("agentId") WHERE "agentId" = 'small'`),
  ).toEqual([{ servedName: 'NULL', labels: { note: SPECIAL_TEXT }, description: SPECIAL_TEXT }]);
});

test('missing or outdated terms are rebuilt from the text, and stored', async () => {
  const [terms, results] = [await readTerms(), await search('marble')];
  await runQuery(`UPDATE cards SET "searchTerms" = CASE "agentId" WHEN 'small' THEN '[0,[]]' END`);
  await rollcall.restart();
  expect(await search('marble')).toEqual(results);
  expect(await readTerms()).toEqual(terms);
});

test('the index is built without the text of any card', async () => {
  await runQuery(`UPDATE cards SET text = '{}'`);
  await rollcall.restart();
  expect((await rollcall.admin.listAgentIds('q=marble')).toSorted()).toEqual(['large', 'small']);
  expect(await rollcall.admin.listAgentIds('q=masonry')).toEqual(['small']);
});
