import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

import com.intellij.openapi.util.Disposer;
import com.intellij.psi.PsiComment;
import com.intellij.psi.PsiElement;
import com.intellij.psi.PsiWhiteSpace;
import org.jetbrains.kotlin.cli.jvm.compiler.EnvironmentConfigFiles;
import org.jetbrains.kotlin.cli.jvm.compiler.KotlinCoreEnvironment;
import org.jetbrains.kotlin.config.CompilerConfiguration;
import org.jetbrains.kotlin.psi.*;

/** Prints the symbols that Kotlin's own parser finds below a folder, as `locarena graph --symbols` does. */
class KotlinOutline {
    public static void main(String[] arguments) throws Exception {
        var environment = KotlinCoreEnvironment.createForProduction(
                Disposer.newDisposable(), new CompilerConfiguration(), EnvironmentConfigFiles.JVM_CONFIG_FILES);
        var parser = new KtPsiFactory(environment.getProject(), false);
        var root = Path.of(arguments[0]);
        for (var path : Files.walk(root).filter(path -> path.toString().endsWith(".kt")).toList()) {
            if (Files.isRegularFile(path)) {
                var text = new String(Files.readAllBytes(path), "UTF-8").replace("\r\n", "\n");
                print(root.relativize(path), text, "", parser.createFile(text).getDeclarations());
            }
        }
        System.exit(0);
    }

    static void print(Path path, String text, String owner, List<KtDeclaration> declarations) {
        for (var declaration : declarations) {
            var name = owner + (declaration instanceof KtSecondaryConstructor ? "constructor" : declaration.getName());
            // The graph counts the members of a companion, and of an enum's entry, as their class's.
            if (declaration instanceof KtEnumEntry
                    || declaration instanceof KtObjectDeclaration object && object.isCompanion()) {
                print(path, text, owner, ((KtClassOrObject) declaration).getDeclarations());
                continue;
            }
            if (declaration instanceof KtClassOrObject
                    || declaration instanceof KtFunction
                    || declaration instanceof KtTypeAlias) {
                var first = line(text, code(declaration, true).getTextRange().getStartOffset());
                var last = line(text, code(declaration, false).getTextRange().getEndOffset());
                System.out.println(path + "\t" + name + "\t" + first + "\t" + last);
            }
            if (declaration instanceof KtClassOrObject type) {
                print(path, text, name + ".", type.getDeclarations());
            }
        }
    }

    /** A declaration's first or last part that is no comment. */
    static PsiElement code(PsiElement declaration, boolean first) {
        var part = first ? declaration.getFirstChild() : declaration.getLastChild();
        while (part instanceof PsiComment || part instanceof PsiWhiteSpace) {
            part = first ? part.getNextSibling() : part.getPrevSibling();
        }
        return part;
    }

    static long line(String text, int offset) {
        return 1 + text.chars().limit(offset).filter(character -> character == '\n').count();
    }
}
