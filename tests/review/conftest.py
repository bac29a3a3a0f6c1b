import shutil

import pytest

from tests.review.local_studio import LocalStudio
from tests.review.reviewers import pushed


@pytest.fixture(scope="session")
def tasks(demo, tmp_path_factory):
    return pushed(demo[0], tmp_path_factory.mktemp("tasks"))


@pytest.fixture(scope="session")
def studio(demo, tmp_path_factory):
    home = tmp_path_factory.mktemp("studio")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(home))
        patch.setenv("LABEL_STUDIO_DISABLE_SIGNUP_WITHOUT_LINK", "false")  # must not reach it
        studio = LocalStudio(shutil.copytree(demo[0], home / "run"), "--port", "0")
        yield studio
        studio.stop()
