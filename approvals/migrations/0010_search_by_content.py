import django.db.models.functions.comparison
import django.db.models.lookups
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0009_asking_less"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                django.db.models.functions.comparison.Coalesce(
                    models.Case(
                        models.When(
                            django.db.models.lookups.Exact(models.F("was_edited"), True),
                            then=models.F("decision"),
                        ),
                        default=models.F("proposal"),
                    ),
                    models.F("ask"),
                ),
                name="action_by_searched_content",
            ),
        ),
    ]
