def main():
    total = 0
    for i in range(300_000):
        name = f"layers.{i % 24}.weight"
        parts = name.split(".")
        if name.endswith("weight") and parts[0] == "layers":
            total += len("_".join(parts).upper()) + int(parts[1]) + len(str(i))
    text = ""
    for i in range(300_000):
        text += "ab"[i % 2]
    print(total, sum(1 for letter in text if letter == "a"))


main()
