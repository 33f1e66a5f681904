"""Label Studio: one Django development server on SQLite."""

import json
import secrets
from typing import Any

from benchmarks.client import HOST, Client
from benchmarks.rating.peers import VERSIONS, find_programs
from benchmarks.rating.study import KEY_ROWS, ROW_ANSWER_KEYS, SCORES, Item, Study
from benchmarks.rating.tool import Rater, Tool

NO_TELEMETRY = {
    "LABEL_STUDIO_COLLECT_ANALYTICS": "false",
    "LABEL_STUDIO_LATEST_VERSION_CHECK": "false",
    "LABEL_STUDIO_FEATURE_FLAGS_OFFLINE": "true",
    "LABEL_STUDIO_SENTRY_DSN": "",
    "LABEL_STUDIO_FRONTEND_SENTRY_DSN": "",
}
ANSWER = [
    {"from_name": criterion, "to_name": "image", "type": "choices", "value": {"choices": [str(score)]}}
    for criterion, score in SCORES.items()
]


class LabelStudio(Tool):
    package = "label-studio"
    name = f"Label Studio {VERSIONS[package]}"
    caption_selector = ".caption"
    image_selector = 'img[alt="image"]'
    answer_keys = ROW_ANSWER_KEYS
    submit_key = "Control+Enter"

    def start(self) -> None:
        program = find_programs(self.package) / "label-studio"
        address = ["--internal-host", HOST, "--port", str(self.server.port)]
        folders = {
            "LABEL_STUDIO_BASE_DATA_DIR": str(self.folder),
            "LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED": "true",
            "LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT": str(self.folder.parent),
            "XDG_CONFIG_HOME": str(self.folder),
        }
        self.server.start([program, "start", "--no-browser", *address], NO_TELEMETRY | folders)
        self.owner = self.sign_up()

    def sign_up(self) -> Client:
        client = Client(self.server.port)
        client.get("/user/signup/")
        account = {"email": f"{secrets.token_hex(4)}@example.org", "password": secrets.token_hex(12)}
        client.post_form("/user/signup/", account | {"csrfmiddlewaretoken": client.cookies["csrftoken"]})
        return client

    def set_up(self, study: Study) -> None:
        self.create_project(study, annotations=[])

    def set_up_rated(self, study: Study) -> None:
        self.create_project(study, annotations=[{"result": ANSWER}])

    def create_project(self, study: Study, annotations: list[dict[str, Any]]) -> None:
        project = {"title": "Caption quality", "label_config": describe_page()}
        project |= {"maximum_annotations": study.raters_per_item}
        self.project = json.loads(self.owner.post_json("/api/projects/", project))["id"]
        photographs = {"project": self.project, "path": str(study.items[0].image.parent)}
        self.owner.post_json("/api/storages/localfiles/", photographs)
        tasks = [{"data": self.describe_item(item), "annotations": annotations} for item in study.items]
        self.owner.post_json(f"/api/projects/{self.project}/import", tasks)

    def describe_item(self, item: Item) -> dict[str, str]:
        image = f"/data/local-files/?d={item.image.relative_to(self.folder.parent)}"
        return {"image": image, "caption": item.caption, "system": item.system}

    def join(self) -> Rater:
        return Rater(self.sign_up(), f"/projects/{self.project}/data?labeling=1")

    def fetch(self, rater: Rater) -> None:
        rater.item = str(json.loads(rater.client.get(f"/api/projects/{self.project}/next/"))["id"])

    def save(self, rater: Rater) -> None:
        rater.client.post_json(f"/api/tasks/{rater.item}/annotations/", {"result": ANSWER})
        rater.item = None

    def export_csv(self) -> bytes:
        return self.owner.get(f"/api/projects/{self.project}/export?exportType=CSV")


def describe_page() -> str:
    scales = "".join(
        f'<Header value="{criterion}"/><Choices name="{criterion}" toName="image" required="true" showInline="true">'
        + "".join(f'<Choice value="{score}" hotkey="{key}"/>' for score, key in enumerate(keys, start=1))
        + "</Choices>"
        for criterion, keys in KEY_ROWS.items()
    )
    caption = '<View className="caption"><Text name="caption" value="$caption"/></View>'
    return f'<View><Image name="image" value="$image" maxWidth="640px"/>{caption}{scales}</View>'
