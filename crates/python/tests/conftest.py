import pytest


@pytest.fixture(autouse=True)
def locator(tmp_path, monkeypatch):
    path = tmp_path / "locator.yaml"
    databases = ["CEP_SNAPSHOT", "DEMO_L1", "SNAPSHOT_DEMO"]
    lines = [f"  {name}: {{SAVE_SNAPSHOT_DIR: {name}, CHECKPOINT_DIR: {name}.kept}}" for name in databases]
    path.write_text("\n".join(["databases:", *lines]))
    monkeypatch.setenv("TICKSNAP_LOCATOR", str(path))
    return path
