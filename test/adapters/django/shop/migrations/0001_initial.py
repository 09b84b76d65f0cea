import os
from pathlib import Path

from django.db import migrations

SCRIPT = os.environ["INSTALL_SCRIPT"]
INSTALL = Path(SCRIPT).read_text() if SCRIPT else "CREATE EXTENSION idemkey"


class Migration(migrations.Migration):
    operations = [
        migrations.RunSQL(INSTALL),
        migrations.RunSQL((Path(__file__).parents[3] / "schema.sql").read_text()),
    ]
