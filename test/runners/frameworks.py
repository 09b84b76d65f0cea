"""The same six migrations, in a real project of each tool that has them in code.

They create a table, rename a column, build an index, multiply a column through
the ORM, widen a column, and build an index concurrently.
"""

import os
from dataclasses import dataclass

from runners import PROGRAMS

PYTHON = os.environ["IDEMKEY_APPS_PYTHON"]


@dataclass
class Framework:
    command: str
    folder: str
    comment: str
    settings: dict
    migrations: dict

    @property
    def paths(self):
        return [f"{self.folder}/{name}" for name in self.migrations]

    def files(self, count=None):
        texts = list(zip(self.paths, self.migrations.values()))
        return self.settings | dict(texts[:count])


def django(after, operation, head="", atomic=True):
    return f"""from django.contrib.postgres.operations import AddIndexConcurrently
from django.db import migrations, models
{head}

class Migration(migrations.Migration):
    atomic = {atomic}
    dependencies = {[("shop", after)] if after else []}
    operations = [
        {operation},
    ]
"""


DJANGO = Framework(
    f"{PYTHON} manage.py migrate",
    "shop/migrations",
    "#",
    {
        "manage.py": """import os, sys
from django.core.management import execute_from_command_line
os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
execute_from_command_line(sys.argv)
""",
        "settings.py": """import os
SECRET_KEY = "test"
SILENCED_SYSTEM_CHECKS = [f"admin.E{n}" for n in range(403, 411)]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql",
    "NAME": os.environ["PGDATABASE"],
    "OPTIONS": {"server_side_binding": "BIND" in os.environ}}}
INSTALLED_APPS = ["shop"] + [f"django.contrib.{app}" for app in
    "admin auth contenttypes flatpages postgres redirects sessions sites".split()]
""",
        "shop/__init__.py": "",
        "shop/migrations/__init__.py": "",
    },
    {
        "0001_initial.py": django(
            None,
            """migrations.CreateModel("Order", [
            ("id", models.BigAutoField(primary_key=True)),
            ("name", models.CharField(max_length=20)),
            ("code", models.CharField(max_length=20)),
            ("amount", models.IntegerField())])""",
        ),
        "0002_rename.py": django(
            "0001_initial", 'migrations.RenameField("order", "name", "title")'
        ),
        "0003_index.py": django(
            "0002_rename",
            'migrations.AddIndex("order", '
            'models.Index(fields=["code"], name="by_code"))',
        ),
        "0004_cents.py": django(
            "0003_index",
            "migrations.RunPython(to_cents)",
            """
def to_cents(apps, editor):
    apps.get_model("shop", "Order").objects.update(amount=models.F("amount") * 100)
""",
        ),
        "0005_widen.py": django(
            "0004_cents",
            'migrations.AlterField("order", "title", models.CharField(max_length=80))',
        ),
        "0006_online.py": django(
            "0005_widen",
            'AddIndexConcurrently("order", '
            'models.Index(fields=["title"], name="by_t"))',
            atomic=False,
        ),
    },
)


def rails(name, body, head=""):
    return f"""class {name} < ActiveRecord::Migration[6.1]
  {head}
  def change
    {body}
  end
end
"""


RAILS = Framework(
    "rake db:migrate",
    "db/migrate",
    "#",
    {
        "Rakefile": """require "logger"
require "rails"
require "active_record/railtie"
class Shop < Rails::Application
  config.root = __dir__
  config.eager_load = false
end
Rails.application.load_tasks
""",
        "config/environment.rb": "Rails.application.initialize!\n",
        "config/database.yml": "development:\n  adapter: postgresql\n",
    },
    {
        "20240101000001_create_orders.rb": rails(
            "CreateOrders",
            """create_table :orders do |t|
      t.string :name, :code, limit: 20
      t.integer :amount
    end""",
        ),
        "20240101000002_rename_name.rb": rails(
            "RenameName", "rename_column :orders, :name, :title"
        ),
        "20240101000003_index_code.rb": rails("IndexCode", "add_index :orders, :code"),
        "20240101000004_to_cents.rb": rails(
            "ToCents",
            'Order.update_all(["amount = amount * ?", 100])',
            "class Order < ActiveRecord::Base; end",
        ),
        "20240101000005_widen.rb": rails(
            "Widen", "change_column :orders, :title, :string, limit: 80"
        ),
        "20240101000006_online.rb": rails(
            "Online",
            "add_index :orders, :title, algorithm: :concurrently",
            "disable_ddl_transaction!",
        ),
    },
)


def alembic(revision, after, body):
    return f"""import sqlalchemy as sa
from alembic import op

revision = {revision!r}
down_revision = {after!r}


def upgrade():
    {body}
"""


# The names do not sort in running order, and two do not have their revision.
ALEMBIC = Framework(
    f"{PYTHON} -m alembic upgrade head",
    "alembic/versions",
    "#",
    {
        "alembic.ini": "[alembic]\nscript_location = alembic\n",
        "alembic/env.py": """import os
from alembic import context
from sqlalchemy import create_engine
with create_engine(os.environ["DATABASE_URL"]).connect() as connection:
    context.configure(connection=connection)
    with context.begin_transaction():
        context.run_migrations()
""",
    },
    {
        "f3a9c1d27b10_orders.py": alembic(
            "f3a9c1d27b10",
            None,
            """op.create_table("orders", sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.String(20)), sa.Column("code", sa.String(20)),
        sa.Column("amount", sa.Integer))""",
        ),
        "rename_name.py": alembic(
            "9be0417c55aa",
            "f3a9c1d27b10",
            'op.alter_column("orders", "name", new_column_name="title")',
        ),
        "2024_01_03_1200-c07d2e91aa03_index.py": alembic(
            "c07d2e91aa03",
            "9be0417c55aa",
            'op.create_index("by_code", "orders", ["code"])',
        ),
        "cents.py": alembic(
            "to_cents",
            "c07d2e91aa03",
            """orders = sa.table("orders", sa.column("amount", sa.Integer))
    op.execute(orders.update().values(amount=orders.c.amount * 100))""",
        ),
        "1e55b7a0c9d4_widen.py": alembic(
            "1e55b7a0c9d4",
            "to_cents",
            'op.alter_column("orders", "title", type_=sa.String(80))',
        ),
        "abcdefabcdef_online.py": alembic(
            "abcdefabcdef",
            "1e55b7a0c9d4",
            """with op.get_context().autocommit_block():
        op.create_index("by_t", "orders", ["title"], postgresql_concurrently=True)""",
        ),
    },
)


def knex(body, tail=""):
    return f"""exports.up = (knex) =>
  {body};
exports.down = async () => {{}};
{tail}
"""


KNEX = Framework(
    f"{PROGRAMS}/knex migrate:latest",
    "migrations",
    "//",
    {
        "knexfile.js": """module.exports = {
  client: "pg", connection: process.env.DATABASE_URL };
"""
    },
    {
        "20240101000001_orders.js": knex(
            """knex.schema.createTable("orders", (t) => {
    t.increments(); t.string("name", 20); t.string("code", 20); t.integer("amount");
  })"""
        ),
        "20240101000002_rename.js": knex(
            'knex.schema.alterTable("orders", (t) => t.renameColumn("name", "title"))'
        ),
        "20240101000003_index.js": knex(
            'knex.schema.alterTable("orders", (t) => t.index("code"))'
        ),
        "20240101000004_cents.js": knex(
            'knex("orders").update({ amount: knex.raw("?? * ?", ["amount", 100]) })'
        ),
        "20240101000005_widen.js": knex(
            'knex.schema.alterTable("orders", (t) => t.string("title", 80).alter())'
        ),
        "20240101000006_online.js": knex(
            'knex.raw("CREATE INDEX CONCURRENTLY by_t ON orders (title)")',
            "exports.config = { transaction: false };",
        ),
    },
)


def typeorm(name, body, head=""):
    return f"""const {{ Table, TableIndex }} = require("typeorm");
module.exports = class {name} {{
  {head}
  async up(runner) {{
    await {body};
  }}
  async down() {{}}
}};
"""


TYPEORM = Framework(
    f"{PROGRAMS}/typeorm migration:run --transaction each -d source.js",
    "migrations",
    "//",
    {
        "source.js": """const { DataSource } = require("typeorm");
module.exports.source = new DataSource({ type: "postgres",
  url: process.env.DATABASE_URL, migrations: ["migrations/*.js"] });
"""
    },
    {
        "1700000000001-Orders.js": typeorm(
            "Orders1700000000001",
            """runner.createTable(new Table({ name: "orders", columns: [
      { name: "id", type: "serial", isPrimary: true },
      { name: "name", type: "varchar", length: "20" },
      { name: "code", type: "varchar", length: "20" },
      { name: "amount", type: "int" }] }))""",
        ),
        "1700000000002-Rename.js": typeorm(
            "Rename1700000000002", 'runner.renameColumn("orders", "name", "title")'
        ),
        "1700000000003-Index.js": typeorm(
            "Index1700000000003",
            'runner.createIndex("orders", new TableIndex({ columnNames: ["code"] }))',
        ),
        "1700000000004-Cents.js": typeorm(
            "Cents1700000000004",
            """runner.manager.createQueryBuilder().update("orders")
      .set({ amount: () => "amount * :by" }).setParameter("by", 100).execute()""",
        ),
        "1700000000005-Widen.js": typeorm(
            "Widen1700000000005",
            'runner.query("ALTER TABLE orders ALTER title TYPE varchar(80)")',
        ),
        "1700000000006-Online.js": typeorm(
            "Online1700000000006",
            """runner.createIndex("orders",
      new TableIndex({ columnNames: ["title"], isConcurrent: true }))""",
            "transaction = false;",
        ),
    },
)

FRAMEWORKS = {
    "Django": DJANGO,
    "Rails": RAILS,
    "Alembic": ALEMBIC,
    "Knex": KNEX,
    "TypeORM": TYPEORM,
}
