from pathlib import Path

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("pg_idemkey", "0001_initial")]
    operations = [
        migrations.RunSQL((Path(__file__).parents[3] / "schema.sql").read_text()),
    ]
