from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    operations = [
        migrations.CreateModel(
            name='Event',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('made_at', models.DateTimeField(auto_now_add=True)),
                ('who', models.TextField(help_text='A username or, for a command, the account on the computer.')),
                ('way', models.CharField(choices=[('page', 'Page'), ('api', 'API'), ('job', 'Job'), ('command', 'Command')], max_length=10)),
                ('action', models.CharField(choices=[('exported', 'Exported'), ('excluded', 'Excluded'), ('included', 'Included again'), ('deleted', 'Deleted'), ('restored', 'Restored')], max_length=10)),
                ('what', models.TextField()),
                ('detail', models.TextField(blank=True, help_text="A download's address, which holds its options.")),
            ],
            options={
                'ordering': ['-pk'],
            },
        ),
    ]
