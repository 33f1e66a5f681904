from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial")]
    operations = [migrations.AddField("job", "needs", models.ManyToManyField(related_name="needed_by", to="jobs.job"))]
