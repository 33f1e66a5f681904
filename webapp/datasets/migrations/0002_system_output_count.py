from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("datasets", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="system",
            name="output_count",
            field=models.PositiveIntegerField(default=0, editable=False),
        ),
        migrations.RunSQL(
            "UPDATE datasets_system s SET output_count = (SELECT count(*) FROM datasets_output WHERE system_id = s.id)",
            migrations.RunSQL.noop,
        ),
    ]
