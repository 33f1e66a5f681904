from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("graphs", "0001_initial")]

    operations = [
        migrations.RemoveIndex(model_name="imagegraph", name="graphs_by_depth"),
        migrations.RemoveIndex(model_name="imagegraph", name="graphs_by_conflict"),
        migrations.AddIndex(
            model_name="imagegraph",
            index=models.Index(
                fields=["graph_set", "-depth", "-edges", "image"],
                name="graphs_by_depth",
                condition=models.Q(stale=False),
            ),
        ),
        migrations.AddIndex(
            model_name="imagegraph",
            index=models.Index(
                fields=["graph_set", "-conflict", "image"], name="graphs_by_conflict", condition=models.Q(stale=False)
            ),
        ),
    ]
