"""Installs idemkey 0.3.0.  Each later release adds a migration that does the same."""

from typing import Any

from django.db import migrations

from pg_idemkey import install


def install_idemkey(apps: Any, editor: Any) -> None:
    if editor.connection.vendor == "postgresql":
        install(editor.connection)


class Migration(migrations.Migration):  # type: ignore[misc]
    # Going back keeps idemkey, since without its keys a retry would be applied again.
    operations = [migrations.RunPython(install_idemkey, migrations.RunPython.noop)]
